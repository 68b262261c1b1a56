#include "base/text.h"
#include "session/state.h"

enum { STAGE_MS = 120000 };

bool session_check_text(struct slice text, const char *what, struct err *e)
{
    size_t valid = utf8_valid_prefix(text),
           nul = slice_find(text, (struct slice){ (const uint8_t *)"", 1 });
    if (text.n > PROMPT_LIMIT)
        return fail_setup(e, "%s is larger than the limit of %s", what,
                          size_text(PROMPT_LIMIT).text);
    if (valid < text.n || nul < text.n)
        return fail_setup(e, "%s is not UTF-8 text: see byte %zu", what,
                          (valid < nul ? valid : nul) + 1);
    return true;
}

static bool on_text(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    struct session *s = context;
    if (!is_reasoning)
        buf_add(&s->current.answer, text);
    return s->listener->text(s->listener->context, is_reasoning, text, e);
}

static void on_reading(void *context, uint64_t done, uint64_t total)
{
    const struct listener *listener = ((struct session *)context)->listener;
    if (listener->reading)
        listener->reading(listener->context, done, total);
}

/* A system prompt from the config file or the model stays in memory, and is no residue of a turn
 * that quotes it. */
static void mark(const struct session *s, struct marker *marker, struct slice text)
{
    marker_set(marker, text);
    if (marker_is_in(marker, buf_slice(&s->retained.transcript.system)))
        sodium_memzero(marker, sizeof *marker);
}

struct marker *turn_begin(struct session *s, struct slice prompt)
{
    struct marker *first = s->markers.list, *latest = first + MARK_KINDS;
    if (!first[MARK_TOKENS].n)
        memcpy(first, latest, MARK_KINDS * sizeof *first);
    sodium_memzero(latest, MARK_KINDS * sizeof *latest);
    mark(s, &latest[MARK_PROMPT], prompt);
    buf_truncate(&s->current.prompt, 0);
    buf_truncate(&s->current.answer, 0);
    buf_add(&s->current.prompt, prompt);
    return latest;
}

static bool drop_turns(struct session *s, const struct call *call, struct err *e)
{
    if (!call->dropped_turns)
        return true;
    if (s->plan.keeps_history)
        return fail_setup(
            e,
            "the messages do not fit the window of %d tokens with room for an answer; "
            "leave out the oldest %d turns",
            (int)yyjson_get_sint(engine_fact(&s->engine, "window")), (int)call->dropped_turns);
    transcript_drop_oldest(&s->retained.transcript, (size_t)call->dropped_turns);
    SCOPED(node_free) struct node record = node_new();
    SCOPED(free_scoped)
    char *details = text_format("the model no longer sees the oldest %d turn%s",
                                (int)call->dropped_turns, call->dropped_turns == 1 ? "" : "s");
    if (s->listener->audit)
        s->listener->audit(s->listener->context, "history_dropped", details);
    put_text(record, "operation", "history_dropped");
    put_int(record, "turns", call->dropped_turns);
    return session_record(s, "session_event", record, NULL, e);
}

struct node turn_request(const struct buf *blocks)
{
    struct node request = message_new("prepare"), messages = put_array(request, "messages");
    blocks_write(blocks, messages);
    return request;
}

static bool prepare(struct session *s, struct call *call, struct err *e)
{
    SCOPED(buf_free)
    struct buf blocks = transcript_blocks(&s->retained.transcript, buf_slice(&s->current.prompt));
    SCOPED(node_free) struct node request = turn_request(&blocks);
    return engine_prepare(&s->engine, request, call, &s->markers.list[MARK_KINDS + MARK_TOKENS], e);
}

/* Passages are shown only in their own turn, and give way, the weakest first, until it fits. */
static bool fit(struct session *s, struct slice prompt, int wake, struct marker *markers,
                struct call *call, struct err *e)
{
    struct grounding *g = &s->grounding;
    const struct transcript *transcript = &s->retained.transcript;
    int64_t window = yyjson_get_sint(engine_fact(&s->engine, "window"));
    struct slice earlier = transcript->count
                               ? buf_slice(&transcript->turns[transcript->count - 1].prompt)
                               : slice_of("");
    TRY(!grounding_is_on(g) || grounding_retrieve(g, prompt, earlier, wake, e));
    for (;; g->hits.count -= 1 + g->hits.count / 8) {
        grounding_compose(g, prompt, &s->current.prompt);
        bool fits = prepare(s, call, e);
        bool crowded = fits ? call->input_tokens > window - window / 8 &&
                                  call->dropped_turns == (int64_t)transcript->count
                            : e->kind == FAILED_SETUP;
        if (crowded && g->hits.count > 1)
            continue;
        if (!fits)
            return crowded && g->hits.count && fail_within(e, "with one passage of the documents");
        break;
    }
    if (g->hits.count)
        mark(s, &markers[MARK_PASSAGE], file_text(g->hits.list->file, g->hits.list->chunk->text));
    g->turns += g->hits.count > 0;
    g->chunks += (int64_t)g->hits.count;
    return drop_turns(s, call, e);
}

int64_t session_window(const struct session *s)
{
    return s->plan.remote ? s->plan.remote->window
                          : yyjson_get_sint(engine_fact(&s->engine, "window"));
}

bool turn_snapshot(struct session *s, const struct buf *blocks, const struct call *call,
                   struct err *e)
{
    const struct context context = {
        .provider = provider_names[s->plan.remote ? s->plan.remote->provider : PROVIDER_TACET],
        .model = s->plan.model->id,
        .window = session_window(s),
        .blocks = BUF_ITEMS(blocks, struct block),
        .count = BUF_COUNT(blocks, struct block),
        .system_tokens = call->system_tokens,
        .message_tokens = call->input_tokens - call->system_tokens,
        .token_source = s->plan.remote ? "estimate" : "tokenizer"
    };
    return !s->trace.ledger || trace_snapshot(&s->trace, &context, e);
}

bool turn_observe(struct session *s, bool answered, const struct call *call, struct err *e)
{
    mark(s, &s->markers.list[MARK_KINDS + MARK_ANSWER], buf_slice(&s->current.answer));
    calls_add(&s->totals, call);
    bool is_sound = s->plan.remote ? e->kind == FAILED_INTERRUPTED : engine_is_idle(&s->engine);
    const struct outcome outcome = {
        .status = answered   ? "ok"
                  : is_sound ? "cancelled"
                             : "error",
        .finish_reason = finish_names[call->finish_reason],
        .input_tokens = call->input_tokens,
        .cached_tokens = call->cached_tokens,
        .output_tokens = call->output_tokens,
        .prompt_us = call->prompt_us,
        .generation_us = call->generation_us,
        .reply_was_cut = call_was_cut(call),
        .input_was_dropped = call->dropped_turns > 0,
        .reply = buf_slice(&s->current.answer),
    };
    return !s->trace.ledger || trace_observe(&s->trace, &outcome, e);
}

bool session_recall(struct session *s, struct slice prompt, struct slice answer, struct err *e)
{
    TRY(session_check_text(prompt, "a message", e) && session_check_text(answer, "a message", e));
    return retained_add_turn(&s->retained, prompt, answer, e);
}

bool session_ask(struct session *s, struct slice prompt, const struct listener *listener, int wake,
                 struct call *out, struct err *e)
{
    *out = (struct call){ 0 };
    TRY(session_check_text(prompt, "the prompt", e));
    if (!slice_trim(prompt).n)
        return fail_setup(e, "the prompt is empty");
    TRY(session_check(s, e));
    s->listener = listener;
    struct marker *markers = turn_begin(s, prompt);
    TRY(fit(s, prompt, wake, markers, out, e));
    SCOPED(buf_free)
    struct buf blocks = transcript_blocks(&s->retained.transcript, buf_slice(&s->current.prompt));
    TRY(turn_snapshot(s, &blocks, out, e));

    SCOPED(node_free) struct node request = message_new("generate");
    struct node stops = put_array(request, "stop");
    for (const char *const *stop = s->plan.stops; stop && *stop; stop++)
        put_text(stops, NULL, *stop);
    bool answered = engine_generate(
        &s->engine, request, &(struct listener){ s, on_text, .reading = on_reading }, wake, out, e);
    TRY(turn_observe(s, answered, out, e) && answered);
    TRY(retained_add_turn(&s->retained, prompt, buf_slice(&s->current.answer), e));
    s->turns++;
    return true;
}

bool session_try_stage(struct session *s, const char *stage, struct evidence *out, struct err *e)
{
    SCOPED(node_free) struct node request = message_new("stage");
    SCOPED(json_free) yyjson_doc *applied = NULL, *scanned = NULL;
    put_text(request, "name", stage);
    return worker_call(&s->engine.worker, request, STAGE_MS, &applied, e) &&
           evidence_before(&s->engine.worker, &s->markers, out, &scanned, e);
}
