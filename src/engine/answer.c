#include "base/stamp.h"
#include "engine/chat.h"

enum { POLL_US = 10000 };

bool chat_is_cancelled(void *state)
{
    struct chat *chat = state;
    int64_t now = monotonic_us();
    if (chat->cancelled || now - chat->polled_at < POLL_US)
        return chat->cancelled;
    chat->polled_at = now;
    while (!chat->cancelled && channel_is_ready(chat->channel, 0)) {
        SCOPED(json_free) yyjson_doc *message = NULL;
        chat->cancelled = !channel_receive(chat->channel, -1, &message, &(struct err){ 0 }) ||
                          !message_is(message, "threads");
        if (!chat->cancelled)
            chat->threads = (int32_t)json_int(yyjson_doc_get_root(message), "count");
    }
    return chat->cancelled;
}

/* Between two steps, which is when the number of threads may change. */
static bool goes_on(struct chat *chat)
{
    bool cancelled = chat_is_cancelled(chat);
    llama_set_n_threads(chat->loaded.context, chat->threads, chat->threads);
    return !cancelled;
}

static bool check(struct chat *chat, enum step step, struct err *e)
{
    chat->cancelled |= step == STEP_ABORTED;
    return step != STEP_FAILED || fail(e, "llama.cpp failed to evaluate the model");
}

bool chat_read(struct chat *chat, const struct tokens *prompt, struct err *e)
{
    struct generator *g = &chat->generator;
    size_t total = tokens_count(prompt);
    while (tokens_count(&g->cached) < total && goes_on(chat)) {
        if (total - tokens_count(&g->cached) > PROMPT_BATCH) {
            SCOPED(node_free) struct node progress = message_new("progress");
            put_int(progress, "done", (int64_t)tokens_count(&g->cached));
            TRY(channel_send(chat->channel, progress, e));
        }
        TRY(check(chat, generator_read(g, prompt), e));
    }
    return true;
}

static void add_token(struct chat *chat, llama_token token, bool first)
{
    const struct llama_vocab *vocab = chat->loaded.vocab;
    bool shown = stream_is_tag(slice_of(llama_vocab_get_text(vocab, token)));
    /* SentencePiece spells the first word with a space that is not part of the text. */
    int32_t strip = first && llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_SPM;
    SCOPED(buf_free) struct buf piece = { 0 };
    tokens_spell(vocab, token, strip, shown, &piece);
    stream_add(&chat->stream, buf_slice(&piece));
    if (slice_find(buf_slice(&piece), slice_of("\n")) < piece.n)
        generator_set_grammar(&chat->generator, NULL);
}

/* Sends what the stream has released since `sent`, its two lengths at the last call. */
static bool send_pieces(struct chat *chat, size_t sent[2], struct err *e)
{
    const struct buf *parts[] = { &chat->stream.reasoning, &chat->stream.answer };
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (parts[i]->n == sent[i])
            continue;
        SCOPED(node_free) struct node piece = message_new(i ? "answer" : "reasoning");
        put_slice(piece, "text", slice_from(buf_slice(parts[i]), sent[i]));
        sent[i] = parts[i]->n;
        TRY(channel_send(chat->channel, piece, e));
    }
    return true;
}

static bool write_answer(struct chat *chat, int64_t asked, const char **finish, size_t *count,
                         struct err *e)
{
    size_t most = chat->loaded.window - tokens_count(&chat->prompt), sent[2] = { 0 };
    bool by_request = asked > 0 && (size_t)asked <= most;
    most = by_request ? (size_t)asked : most;
    while (!*finish && goes_on(chat)) {
        llama_token token = generator_sample(&chat->generator);
        bool ends = llama_vocab_is_eog(chat->loaded.vocab, token);
        if (!ends)
            add_token(chat, token, *count == 0 && !chat->opening_tokens);
        ++*count;
        *finish = ends || chat->stream.stopped ? "stop" : NULL;
        if (!*finish && *count == most)
            *finish = by_request ? "length" : "window";
        if (*finish)
            stream_finish(&chat->stream);
        TRY(send_pieces(chat, sent, e));
        if (!*finish)
            TRY(check(chat, generator_accept(&chat->generator, token, most - *count - 1), e));
    }
    return true;
}

bool chat_answer(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    yyjson_val *stops = yyjson_obj_get(request, "stop");
    stream_free(&chat->stream);
    chat->stream.stops[0] = slice_of(chat->template.stop);
    for (size_t i = 1; i < MOST_STOPS; i++)
        chat->stream.stops[i] = slice_of(yyjson_get_str(yyjson_arr_get(stops, i - 1)));
    chat->cancelled = false;
    chat->generator.guessed = chat->generator.guessed_right = 0;

    struct settings settings = chat->plan.settings;
    if (yyjson_obj_get(request, "settings")) {
        TRY(schema_read(answer_fields, yyjson_obj_get(request, "settings"), &settings, e));
        generator_set_sampler(&chat->generator, &settings);
    }
    if (!generator_set_grammar(&chat->generator, json_text(request, "grammar")))
        return fail(e, "llama.cpp cannot read the grammar");

    size_t count = 0, weighed = (size_t)json_int(request, "weigh");
    const char *finish = weighed ? "stop" : NULL;
    int64_t started = monotonic_us();
    TRY(weighed ? chat_weigh(chat, weighed, e) : chat_read(chat, &chat->prompt, e));
    int64_t read = monotonic_us();
    TRY(write_answer(chat, settings.max_tokens, &finish, &count, e));
    put_text(reply, "finish_reason", finish ? finish : "cancelled");
    put_int(reply, "output_tokens", (int64_t)count);
    put_int(reply, "prompt_us", read - started);
    put_int(reply, "generation_us", monotonic_us() - read);
    put_int(reply, "guessed_tokens", chat->generator.guessed);
    put_int(reply, "guessed_right_tokens", chat->generator.guessed_right);
    return true;
}
