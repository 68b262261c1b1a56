/* OpenAI's embeddings: each request has an engine of its own, which is wiped. */
#include "base/file.h"
#include "server/engines.h"
#include "server/openai.h"
#include "server/routes.h"

enum { MOST_INPUTS = 2048, BATCH = 16 };

struct wanted {
    const char *model;
    int encoding_format;
    int64_t dimensions;
};

static const struct field wanted_fields[] = {
    { FIELD(struct wanted, model, FIELD_TEXT) },
    { FIELD(struct wanted, encoding_format, FIELD_CHOICE),
      .choices = (const char *const[]){ "float", "base64", NULL } },
    { FIELD(struct wanted, dimensions, FIELD_INT), .min = 1, .max = INT32_MAX },
    { 0 },
};

static bool add_input(yyjson_val *item, struct buf *inputs, struct err *e)
{
    struct slice text = slice_of(yyjson_get_str(item));
    if (!text.n || text.n != yyjson_get_len(item) || text.n > PROMPT_LIMIT ||
        BUF_COUNT(inputs, struct slice) == MOST_INPUTS)
        return fail_setup(e,
                          "input must be text, or a list of up to %d texts, and none may be empty; "
                          "token ids are not supported",
                          MOST_INPUTS);
    BUF_PUSH(inputs, text);
    return true;
}

static bool read_inputs(yyjson_val *input, struct buf *inputs, struct err *e)
{
    size_t i, n;
    yyjson_val *item;
    yyjson_arr_foreach (input, i, n, item)
        TRY(add_input(item, inputs, e));
    return n || add_input(input, inputs, e);
}

static void put_vectors(const struct embedding *made, size_t width, bool as_base64,
                        struct node data)
{
    for (size_t i = 0; i < BUF_COUNT(&made->vectors, float) / width; i++) {
        const float *vector = BUF_ITEMS(&made->vectors, float) + i * width;
        SCOPED(buf_free) struct buf text = { 0 };
        struct node row = put_object(data, NULL), values = put_array(row, "embedding");
        put_text(row, "object", "embedding");
        put_int(row, "index", (int64_t)i);
        for (size_t d = 0; !as_base64 && d < width; d++)
            put_real(values, NULL, vector[d]);
        if (!as_base64)
            continue;
        base64_add(&text, (struct slice){ (const uint8_t *)vector, width * sizeof *vector });
        put_slice(row, "embedding", buf_slice(&text));
    }
}

static bool embed(struct request *r, struct errand *errand, bool *has_engine, struct err *e)
{
    SCOPED(json_free) yyjson_doc *kept = NULL;
    SCOPED(buf_free) struct buf inputs = { 0 };
    SCOPED(model_free) struct model model = { 0 };
    SCOPED(embedding_free) struct embedding made = { 0 };
    SCOPED(node_free) struct node half = node_new();
    struct embedder *embedder = &errand->corpus.embedder;
    struct wanted w = { 0 };
    TRY(openai_read(r->json, wanted_fields, (const char *[]){ "input", NULL }, &w, &kept, e) &&
        read_inputs(yyjson_obj_get(r->json, "input"), &inputs, e) &&
        model_find_embedder(errand->corpus.config, w.model && *w.model ? w.model : NULL, &model,
                            e));
    if (!model.id)
        return fail_unknown(e, "there is no embedding model; run: tacet model pull %s",
                            starter_embedder);
    TRY(*has_engine = engines_acquire(r, e));
    TRY(embedder_start(embedder, &model, e) && embedder_await(embedder, r->wake, e));
    if (w.dimensions && (size_t)w.dimensions != embedder->dimensions)
        return fail_setup(e, "dimensions must be %zu, the model's own", embedder->dimensions);
    const struct slice *texts = BUF_ITEMS(&inputs, struct slice);
    size_t count = BUF_COUNT(&inputs, struct slice);
    errand->markers.count = 2;
    marker_set(&errand->markers.list[0], texts[0]);
    marker_set(&errand->markers.list[1], texts[count - 1]);
    for (size_t done = 0; done < count; done += BATCH)
        TRY((!fd_is_readable(r->wake) || fail_interrupted(e)) &&
            embedder_embed(embedder, NULL, texts + done,
                           count - done < BATCH ? count - done : BATCH, &made, e));
    int64_t window = yyjson_get_sint(engine_fact(&embedder->engine, "window"));
    if (made.longest > window)
        return fail_setup(e, "an input is %d tokens, and the model's window is %d",
                          (int)made.longest, (int)window);
    errand->ingested.chunks_embedded = (int64_t)count;
    put_text(half, "object", "list");
    put_text(half, "model", model.id);
    put_vectors(&made, embedder->dimensions, w.encoding_format, put_array(half, "data"));
    struct node usage = put_object(half, "usage");
    put_int(usage, "prompt_tokens", made.tokens);
    put_int(usage, "total_tokens", made.tokens);
    return http_send_half(r, half, e);
}

bool route_openai_embeddings(struct request *r, struct err *e)
{
    struct server *s = r->context;
    SCOPED(errand_free) struct errand errand = { 0 };
    bool has_engine = false;
    errand_init(&errand, s->config, s->vault);
    errand.company = &s->company;
    bool done = embed(r, &errand, &has_engine, e);
    return has_engine && routes_finish_errand(r, &errand, "embeddings", done, e);
}
