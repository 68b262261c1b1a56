/* The embed role. A request has `texts`; a "query" or "passage" `kind` adds the model's prefix. */
#include <math.h>
#include <utf8proc.h>

#include "base/text.h"
#include "engine/library.h"
#include "engine/loader.h"
#include "engine/roles.h"
#include "engine/tokens.h"
#include "os/evidence.h"

/* Short texts share a batch, up to the size past which attention across them costs more than the
 * sharing saves. */
enum {
    LONGEST_TEXT = 2048,
    SHARED_BATCH = 192,
    MOST_IN_BATCH = 32,
    MULTILINGUAL_VOCABULARY = 100000
};

struct embed {
    struct loaded loaded;
    struct llama_batch batch;
    int32_t sequences, dimensions;
    /* The latest request and its result, which the live scan must find. */
    yyjson_doc *request;
    struct buf vectors;
};

static struct slice text_of(yyjson_val *value)
{
    return yyjson_is_str(value)
               ? (struct slice){ (const uint8_t *)yyjson_get_str(value), yyjson_get_len(value) }
               : slice_of("");
}

static struct slice prefix_of(const struct embed *em, const char *kind, char out[256])
{
    SCOPED(free_scoped) char *key = text_format("tacet.embedding.%s_prefix", kind ? kind : "no");
    return slice_of(llama_model_meta_val_str(em->loaded.model, key, out, 256) > 0 ? out : "");
}

/* libllama's WordPiece leaves out this step of the publishers' tokenizers. */
static void add_without_accents(struct buf *out, struct slice text)
{
    while (text.n) {
        utf8proc_int32_t parts[8] = { utf8_take(&text) };
        utf8proc_ssize_t count = parts[0] < 0x80
                                     ? 1
                                     : utf8proc_decompose_char(parts[0], parts, COUNT(parts),
                                                               UTF8PROC_DECOMPOSE, &(int){ 0 });
        for (utf8proc_ssize_t i = 0; i < count; i++)
            if (parts[i] < 0x80 || utf8proc_category(parts[i]) != UTF8PROC_CATEGORY_MN)
                buf_grew(out, (size_t)utf8proc_encode_char(parts[i], buf_room(out, 4)));
    }
}

static void tokenize(const struct embed *em, struct slice prefix, struct slice text,
                     struct tokens *out)
{
    const struct llama_vocab *vocab = em->loaded.vocab;
    SCOPED(buf_free) struct buf whole = { 0 };
    buf_add(&whole, prefix);
    (llama_vocab_type(vocab) == LLAMA_VOCAB_TYPE_WPM ? add_without_accents : buf_add)(&whole, text);
    tokens_truncate(out, 0);
    tokens_add_framed(out, vocab, buf_slice(&whole));
}

static bool on_count(struct embed *em, yyjson_val *request, struct node reply, struct err *e)
{
    (void)e;
    SCOPED(tokens_free) struct tokens tokens = { 0 };
    struct node counts = put_array(reply, "tokens");
    size_t i, n;
    yyjson_val *text;
    tokenize(em, slice_of(""), slice_of(""), &tokens);
    size_t frame = tokens_count(&tokens);
    yyjson_arr_foreach (yyjson_obj_get(request, "texts"), i, n, text) {
        tokenize(em, slice_of(""), text_of(text), &tokens);
        put_int(counts, NULL, (int64_t)(tokens_count(&tokens) - frame));
    }
    return true;
}

/* A model spells the words of a language that it does not know in many short pieces. */
static double letters_per_token(const struct embed *em, struct slice text)
{
    SCOPED(tokens_free) struct tokens tokens = { 0 };
    size_t letters = 0, pieces = 0;
    tokenize(em, slice_of(""), text, &tokens);
    for (size_t i = 0; i < tokens_count(&tokens); i++) {
        llama_token token = *tokens_at(&tokens, i);
        size_t here =
            llama_vocab_get_attr(em->loaded.vocab, token) & LLAMA_TOKEN_ATTR_UNKNOWN ? 1 : 0;
        bool special = here || llama_vocab_is_control(em->loaded.vocab, token);
        for (struct slice piece =
                 slice_of(special ? "" : llama_vocab_get_text(em->loaded.vocab, token));
             piece.n;) {
            utf8proc_category_t category = utf8proc_category(utf8_take(&piece));
            here += category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
        }
        letters += here;
        pieces += here > 0;
    }
    return pieces ? (double)letters / (double)pieces : 0;
}

static bool run_batch(struct embed *em, struct err *e)
{
    llama_memory_clear(llama_get_memory(em->loaded.context), false);
    bool ran = !em->sequences || llama_decode(em->loaded.context, em->batch) == 0;
    for (int32_t s = 0; ran && s < em->sequences; s++) {
        const float *raw = llama_get_embeddings_seq(em->loaded.context, s);
        size_t bytes = (size_t)em->dimensions * sizeof(float);
        float *unit = (float *)buf_room(&em->vectors, bytes), squares = 0;
        for (int32_t i = 0; raw && i < em->dimensions; i++)
            squares += raw[i] * raw[i];
        ran = raw && isfinite(squares);
        for (int32_t i = 0; ran && i < em->dimensions; i++)
            unit[i] = squares > 0 ? raw[i] / sqrtf(squares) : 0;
        buf_grew(&em->vectors, bytes);
    }
    em->sequences = em->batch.n_tokens = 0;
    return ran || fail(e, "llama.cpp failed to evaluate the embedding model");
}

/* A text longer than the window keeps its start, and its closing token. */
static void add_sequence(struct embed *em, const struct tokens *tokens)
{
    size_t count = tokens_count(tokens),
           kept = count < em->loaded.window ? count : em->loaded.window;
    for (size_t i = 0; i < kept; i++)
        tokens_put_in_batch(&em->batch, *tokens_at(tokens, i + 1 < kept ? i : count - 1), i,
                            em->sequences, true);
    em->sequences++;
}

static bool on_embed(struct embed *em, yyjson_val *request, struct node reply, struct err *e)
{
    SCOPED(tokens_free) struct tokens tokens = { 0 };
    char room[256];
    struct slice prefix = prefix_of(em, json_text(request, "kind"), room);
    struct node counts = put_array(reply, "tokens");
    int32_t threads = (int32_t)json_int(request, "threads");
    size_t i, n;
    yyjson_val *text, *texts = yyjson_obj_get(request, "texts");
    llama_set_n_threads(em->loaded.context, threads, threads);
    buf_truncate(&em->vectors, 0);
    yyjson_arr_foreach (texts, i, n, text) {
        tokenize(em, prefix, text_of(text), &tokens);
        size_t together = (size_t)em->batch.n_tokens + tokens_count(&tokens);
        if (together > SHARED_BATCH || together > em->loaded.window ||
            em->sequences == MOST_IN_BATCH)
            TRY(run_batch(em, e));
        add_sequence(em, &tokens);
        put_int(counts, NULL, (int64_t)tokens_count(&tokens));
    }
    if (slice_equal(json_slice(request, "kind"), slice_of("query")))
        put_real(reply, "letters_per_token",
                 letters_per_token(em, text_of(yyjson_arr_get_first(texts))));
    return run_batch(em, e);
}

static bool handle(struct embed *em, struct channel *channel, struct err *e)
{
    SCOPED(json_free) yyjson_doc *request = NULL;
    TRY(channel_receive(channel, -1, &request, e));
    yyjson_val *root = yyjson_doc_get_root(request);
    SCOPED(node_free) struct node reply = message_new(json_text(root, "type"));
    if (message_is(request, "scan")) {
        evidence_scan_here(root, reply);
        return channel_send(channel, reply, e);
    }
    bool embeds = message_is(request, "embed");
    json_free(&em->request);
    em->request = request;
    request = NULL;
    return (embeds ? on_embed : on_count)(em, root, reply, e) && channel_send(channel, reply, e) &&
           (!embeds || channel_send_bytes(channel, buf_slice(&em->vectors), e));
}

static bool open_context(struct embed *em, struct load_plan *plan, struct err *e)
{
    int32_t trained = llama_model_n_ctx_train(em->loaded.model);
    struct llama_context_params params = llama_context_default_params();
    plan->settings.ctx = trained > 0 && trained < LONGEST_TEXT ? trained : LONGEST_TEXT;
    params.n_batch = params.n_ubatch = (uint32_t)plan->settings.ctx;
    params.n_seq_max = MOST_IN_BATCH;
    params.embeddings = params.kv_unified = true;
    TRY(loader_make_context(plan, params, &em->loaded, e));
    enum llama_pooling_type pooling = llama_pooling_type(em->loaded.context);
    if (pooling == LLAMA_POOLING_TYPE_NONE || pooling == LLAMA_POOLING_TYPE_RANK)
        return fail_setup(e, "%s is not an embedding model", plan->model);
    em->dimensions = llama_model_n_embd_out(em->loaded.model);
    em->batch = llama_batch_init((int32_t)em->loaded.window, 0, 1);
    return true;
}

bool role_embed(struct channel *channel, yyjson_val *plan_message, struct err *e)
{
    static struct embed em;
    struct load_plan plan = { .settings = default_settings };
    TRY(schema_read(load_plan_fields, plan_message, &plan, e) &&
        loader_open(&plan, &em.loaded, e) && open_context(&em, &plan, e));
    SCOPED(node_free) struct node ready = message_new("ready");
    SCOPED(tokens_free) struct tokens frame = { 0 };
    char room[256];
    tokenize(&em, prefix_of(&em, "passage", room), slice_of(""), &frame);
    loader_describe(&em.loaded, ready);
    put_int(ready, "dimensions", em.dimensions);
    put_int(ready, "passage_tokens", (int64_t)em.loaded.window - (int64_t)tokens_count(&frame));
    put_bool(ready, "multilingual",
             llama_vocab_n_tokens(em.loaded.vocab) >= MULTILINGUAL_VOCABULARY);
    TRY(channel_send(channel, ready, e));
    while (handle(&em, channel, e))
        continue;
    return false;
}
