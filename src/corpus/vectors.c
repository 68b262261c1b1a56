#include "corpus/vectors.h"

#include "base/file.h"
#include "base/stamp.h"
#include "corpus/chunker.h"

enum { BATCH = 16 };

struct known {
    struct hash passage;
    size_t chunk;
};

static int by_passage(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct hash));
}

static struct known *list_known(const struct file *file, size_t count)
{
    SCOPED(buf_free) struct buf passage = { 0 };
    struct known *list = must_have(calloc(count + 1, sizeof *list));
    for (size_t i = 0; i < count; i++) {
        file_passage(file, &file->chunks[i], &passage);
        list[i] = (struct known){ hash_of(buf_slice(&passage)), i };
    }
    qsort(list, count, sizeof *list, by_passage);
    return list;
}

/* The chunks that wait to be embedded together. */
struct batch {
    struct buf passages[BATCH];
    size_t chunks[BATCH], count;
};

static void batch_free(struct batch *batch)
{
    for (size_t i = 0; i < BATCH; i++)
        buf_free(&batch->passages[i]);
}

static bool embed_batch(struct vectoring *v, struct batch *batch, struct chunk *chunks,
                        int8_t *vectors, struct err *e)
{
    SCOPED(embedding_free) struct embedding made = { 0 };
    struct slice texts[BATCH];
    size_t width = v->embedder->dimensions;
    int64_t started = monotonic_us();
    for (size_t i = 0; i < batch->count; i++)
        texts[i] = buf_slice(&batch->passages[i]);
    TRY(!batch->count || embedder_embed(v->embedder, "passage", texts, batch->count, &made, e));
    for (size_t i = 0; i < batch->count; i++)
        chunks[batch->chunks[i]].scale = vector_pack(BUF_ITEMS(&made.vectors, float) + i * width,
                                                     width, vectors + batch->chunks[i] * width);
    v->embedded += (int64_t)batch->count;
    v->us += monotonic_us() - started;
    batch->count = 0;
    return true;
}

static bool embed_chunks(struct vectoring *v, const struct file *file, const struct file *earlier,
                         struct chunk *chunks, int8_t *vectors, struct err *e)
{
    size_t width = file->head.dimensions, known_count = earlier ? earlier->head.chunk_count : 0;
    SCOPED(free_scoped) struct known *known = list_known(earlier, known_count);
    SCOPED(batch_free) struct batch batch = { 0 };
    for (size_t i = 0; i < file->head.chunk_count; i++) {
        struct buf *passage = &batch.passages[batch.count];
        file_passage(file, &chunks[i], passage);
        struct hash hash = known_count ? hash_of(buf_slice(passage)) : (struct hash){ 0 };
        const struct known *same = bsearch(&hash, known, known_count, sizeof *known, by_passage);
        if (earlier && same) {
            memcpy(vectors + i * width, earlier->vectors + same->chunk * width, width);
            chunks[i].scale = earlier->chunks[same->chunk].scale;
            v->reused++;
            continue;
        }
        batch.chunks[batch.count++] = i;
        if (batch.count < BATCH)
            continue;
        TRY((!fd_is_readable(v->wake) || fail_interrupted(e)) &&
            embed_batch(v, &batch, chunks, vectors, e));
        v->progress(v->context, v->bytes + chunks[i].text.start);
    }
    return embed_batch(v, &batch, chunks, vectors, e);
}

bool vectors_add(struct vectoring *v, const struct file *file, const struct file *earlier,
                 struct buf *out, struct err *e)
{
    SCOPED(buf_free) struct buf chunks = { 0 };
    v->progress(v->context, v->bytes);
    TRY(chunker_cut(file, v->embedder, v->wake, &chunks, e));
    struct file whole = *file;
    whole.head.chunk_count = (uint32_t)BUF_COUNT(&chunks, struct chunk);
    whole.head.dimensions = v->embedder ? (uint32_t)v->embedder->dimensions : 0;
    SCOPED(free_scoped)
    int8_t *vectors =
        must_have(calloc(whole.head.chunk_count + (size_t)1, whole.head.dimensions + (size_t)1));
    whole.chunks = BUF_ITEMS(&chunks, struct chunk);
    whole.vectors = vectors;
    TRY(!v->embedder ||
        embed_chunks(v, &whole, earlier, BUF_ITEMS(&chunks, struct chunk), vectors, e));
    file_pack(&whole, out);
    v->bytes += file->head.text_bytes;
    return true;
}

bool vectors_measure_unrelated(struct embedder *embedder, double *out, struct err *e)
{
    const struct slice questions[] = { slice_of("How long should bread dough rise?"),
                                       slice_of("Who won the cup final last spring?"),
                                       slice_of("Why is my printer offline?") };
    const struct slice passages[] = {
        slice_of("The tenant must give written notice two months before leaving."),
        slice_of("Glaciers carve wide valleys as they creep downhill."),
        slice_of("The patient's fever fell after the second dose.")
    };
    SCOPED(embedding_free) struct embedding q = { 0 }, p = { 0 };
    size_t width = embedder->dimensions, values = COUNT(passages) * width;
    TRY(embedder_embed(embedder, "query", questions, COUNT(questions), &q, e) &&
        embedder_embed(embedder, "passage", passages, COUNT(passages), &p, e));
    double sum = 0;
    for (size_t question = 0; question < COUNT(questions); question++)
        for (size_t i = 0; i < values; i++)
            sum += BUF_ITEMS(&q.vectors, float)[question * width + i % width] *
                   BUF_ITEMS(&p.vectors, float)[i];
    size_t pairs = COUNT(questions) * COUNT(passages);
    *out = sum / (double)pairs;
    return (*out > -1 && *out < 0.99) ||
           fail_setup(e, "the embedding model does not tell texts apart");
}
