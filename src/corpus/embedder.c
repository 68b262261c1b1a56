#include "corpus/embedder.h"

#include <math.h>

enum {
    ANSWER_MS = 600000,
    MOST_DIMENSIONS = 16384,
    LEAST_PASSAGE = 16,
    MOST_PASSAGE = 512,
    COUNTED_AT_ONCE = 2048
};

/* An English model spells English in about four letters a token, and other languages in under
 * three. */
static const double foreign_letters = 2.6, familiar_letters = 3.4;

bool embedder_start(struct embedder *embedder, const struct model *model, struct err *e)
{
    struct settings settings = model->settings;
    settings.gpu_layers = 0;
    *embedder = (struct embedder){ .markers.count = 2 };
    return engine_start(&embedder->engine, "embed", model->path, &settings, e);
}

bool embedder_await(struct embedder *embedder, int wake, struct err *e)
{
    TRY(engine_await(&embedder->engine, wake, e));
    int64_t dimensions = yyjson_get_sint(engine_fact(&embedder->engine, "dimensions"));
    int64_t tokens = yyjson_get_sint(engine_fact(&embedder->engine, "passage_tokens"));
    if (dimensions < 1 || dimensions > MOST_DIMENSIONS || tokens < LEAST_PASSAGE)
        return fail_setup(
            e, "the embedding model's vectors or window are of a size that cannot be used");
    embedder->dimensions = (size_t)dimensions;
    embedder->passage_tokens = (size_t)(tokens < MOST_PASSAGE ? tokens : MOST_PASSAGE);
    embedder->multilingual = yyjson_get_bool(engine_fact(&embedder->engine, "multilingual"));
    return true;
}

static bool call(struct embedder *embedder, struct node request, const struct slice *texts,
                 size_t count, yyjson_doc **reply, struct err *e)
{
    struct node list = put_array(request, "texts");
    for (size_t i = 0; i < count; i++)
        put_slice(list, NULL, texts[i]);
    marker_set(&embedder->markers.list[0], texts[count - 1]);
    return worker_call(&embedder->engine.worker, request, ANSWER_MS, reply, e) &&
           (yyjson_arr_size(yyjson_obj_get(yyjson_doc_get_root(*reply), "tokens")) == count ||
            fail(e, "the engine sent a bad reply"));
}

bool embedder_count(struct embedder *embedder, const struct slice *texts, size_t count,
                    uint32_t *tokens, struct err *e)
{
    for (size_t done = 0, i, n; done < count; done += n) {
        SCOPED(node_free) struct node request = message_new("count");
        SCOPED(json_free) yyjson_doc *reply = NULL;
        yyjson_val *number;
        TRY(call(embedder, request, texts + done,
                 count - done < COUNTED_AT_ONCE ? count - done : COUNTED_AT_ONCE, &reply, e));
        yyjson_arr_foreach (yyjson_obj_get(yyjson_doc_get_root(reply), "tokens"), i, n, number)
            tokens[done + i] = (uint32_t)yyjson_get_uint(number);
    }
    return true;
}

bool embedder_embed(struct embedder *embedder, const char *kind, const struct slice *texts,
                    size_t count, struct embedding *out, struct err *e)
{
    SCOPED(node_free) struct node request = message_new("embed");
    SCOPED(json_free) yyjson_doc *reply = NULL;
    size_t i, n, start = out->vectors.n;
    yyjson_val *number;
    put_text(request, "kind", kind);
    engine_count_working(1);
    put_int(request, "threads", engine_share_of_threads(&embedder->engine));
    bool answered = call(embedder, request, texts, count, &reply, e);
    engine_count_working(-1);
    TRY(answered &&
        channel_receive_bytes(&embedder->engine.worker.channel,
                              count * embedder->dimensions * sizeof(float), &out->vectors, e));
    for (i = start / sizeof(float); i < BUF_COUNT(&out->vectors, float); i++)
        if (!(fabsf(BUF_ITEMS(&out->vectors, float)[i]) <= 1.01F))
            return fail(e, "the engine sent a bad vector");
    marker_set(&embedder->markers.list[1], slice_from(buf_slice(&out->vectors), start));
    yyjson_arr_foreach (yyjson_obj_get(yyjson_doc_get_root(reply), "tokens"), i, n, number) {
        out->tokens += yyjson_get_int(number);
        out->longest =
            yyjson_get_int(number) > out->longest ? yyjson_get_int(number) : out->longest;
    }
    double letters =
        yyjson_get_num(yyjson_obj_get(yyjson_doc_get_root(reply), "letters_per_token"));
    out->familiarity = embedder->multilingual
                           ? 1
                           : (float)fmin(1, fmax(0, (letters - foreign_letters) /
                                                        (familiar_letters - foreign_letters)));
    return true;
}

void embedding_free(struct embedding *embedding)
{
    buf_free(&embedding->vectors);
}

void embedder_end(struct embedder *embedder, struct wipes *wipes)
{
    struct worker *worker = &embedder->engine.worker;
    if (worker->guard.keepers[0]) {
        SCOPED(json_free) yyjson_doc *reply = NULL;
        bool had_content = embedder->markers.list[0].n || embedder->markers.list[1].n;
        struct evidence evidence = { .control_holds = !had_content };
        (void)!(had_content &&
                evidence_before(worker, &embedder->markers, &evidence, &reply, &(struct err){ 0 }));
        evidence_after(worker, 0, &embedder->markers, &evidence);
        wipes_count(wipes, worker, &evidence);
    }
    engine_release(&embedder->engine);
    sodium_memzero(embedder, sizeof *embedder);
}
