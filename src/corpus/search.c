#include "corpus/search.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

/* Of a long query only the end counts, which is where a question about pasted text is. */
enum { LONGEST_QUERY = 4000, BYTES_PER_TOKEN = 3, PREVIEW_BYTES = 200, MOST_NAMED = 3 };

/* A chunk is relevant if it has this share of the query's rare words, or is this near in meaning,
 * on a scale from unrelated to the same. */
static const float enough_words = 0.3F, enough_meaning = 0.3F;

#ifdef __x86_64__
__attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#endif
static void
multiply(const struct file *file, const int16_t *query, float scale, float *out)
{
    enum { LANES = 32 };
    const size_t width = file->head.dimensions;
    for (size_t c = 0; c < file->head.chunk_count; c++) {
        const int8_t *vector = file->vectors + c * width;
        int32_t sum = 0;
        for (size_t i = 0; i < width / LANES * LANES; i++)
            sum += (int16_t)vector[i] * query[i];
        for (size_t i = width / LANES * LANES; i < width; i++)
            sum += vector[i] * query[i];
        out[c] = (float)sum * scale * file->chunks[c].scale;
    }
}

static struct slice end_of(struct slice text, size_t most_bytes)
{
    text = slice_from(text, text.n > most_bytes ? text.n - most_bytes : 0);
    while (text.n && (*text.p & 0xc0) == 0x80)
        text = slice_from(text, 1);
    return text;
}

/* Fills `nearness` for each chunk, and says how far the model can be trusted with this query. */
static bool match_meaning(struct corpus *corpus, struct slice query, int wake, float *nearness,
                          float *trust, struct err *e)
{
    enum { STEPS = 1000 };
    const struct contents *c = &corpus->contents;
    SCOPED(embedding_free) struct embedding made = { 0 };
    TRY(embedder_await(&corpus->embedder, wake, e));
    query = end_of(query, BYTES_PER_TOKEN * corpus->embedder.passage_tokens);
    TRY(embedder_embed(&corpus->embedder, "query", &query, 1, &made, e));
    size_t width = corpus->embedder.dimensions;
    SCOPED(free_scoped) int16_t *steps = must_have(calloc(width, sizeof *steps));
    for (size_t i = 0; i < width; i++)
        steps[i] = (int16_t)lrintf(BUF_ITEMS(&made.vectors, float)[i] * STEPS);
    for (size_t f = 0, at = 0; f < c->file_count; at += c->files[f++].head.chunk_count) {
        if (c->files[f].head.chunk_count && c->files[f].head.dimensions != width)
            return fail(e, "the embedding model is not the one that made the corpus");
        multiply(&c->files[f], steps, 1.0F / STEPS, nearness + at);
    }
    float unrelated = (float)c->making.unrelated, stretch = 1 / (1 - unrelated);
    for (size_t i = 0; i < c->index.chunk_count; i++)
        nearness[i] = (nearness[i] - unrelated) * stretch;
    *trust = made.familiarity;
    return true;
}

static float largest_of(const float *values, size_t count, float least)
{
    for (size_t i = 0; i < count; i++)
        least = values[i] > least ? values[i] : least;
    return least;
}

static void offer(struct hits *hits, size_t top_k, struct hit hit)
{
    if (hits->count == top_k && hit.score <= hits->list[top_k - 1].score)
        return;
    size_t at = hits->count < top_k ? hits->count++ : top_k - 1;
    for (; at && hits->list[at - 1].score < hit.score; at--)
        hits->list[at] = hits->list[at - 1];
    hits->list[at] = hit;
}

bool corpus_search(struct corpus *corpus, struct slice query, size_t top_k, int wake,
                   struct hits *out, struct err *e)
{
    hits_free(out);
    if (!slice_trim(query).n || utf8_valid_prefix(query) < query.n)
        return fail_setup(e, "the query is empty, or is not UTF-8 text");
    TRY(corpus_refresh(corpus, e));
    query = end_of(slice_trim(query), LONGEST_QUERY);
    const struct contents *c = &corpus->contents;
    size_t count = c->index.chunk_count;
    SCOPED(buf_free) struct buf words = { 0 };
    SCOPED(matches_free) struct matches matches = { 0 };
    SCOPED(free_scoped) float *nearness = must_have(calloc(count + 1, sizeof *nearness));
    corpus->analyzer = corpus->analyzer ? corpus->analyzer : analyzer_new();
    analyzer_read(corpus->analyzer, query, &words);
    index_match(&c->index, BUF_ITEMS(&words, struct word), BUF_COUNT(&words, struct word),
                &matches);
    for (size_t i = 0; i < BUF_COUNT(&words, struct word); i++)
        out->telling_words += !BUF_ITEMS(&words, struct word)[i].is_common;
    float trust = 0;
    out->words_only = !corpus->embedder.engine.worker.pid;
    TRY(out->words_only || match_meaning(corpus, query, wake, nearness, &trust, e));

    float meaning_share = trust / 2;
    float per_word = (1 - meaning_share) / largest_of(matches.score, count, 1e-9F);
    float per_meaning = meaning_share / largest_of(nearness, count, enough_meaning);
    out->list = must_have(calloc(top_k, sizeof *out->list));
    for (size_t f = 0, i = 0; f < c->file_count; f++) {
        for (size_t n = 0; n < c->files[f].head.chunk_count; n++, i++) {
            bool near = nearness[i] >= enough_meaning && trust > 0;
            if (near || matches.covered[i] > 0 || (matches.score[i] > 0 && trust <= 0))
                offer(out, top_k,
                      (struct hit){ &c->files[f], &c->files[f].chunks[n],
                                    matches.score[i] * per_word + nearness[i] * per_meaning,
                                    near || matches.covered[i] >= enough_words });
        }
    }
    for (size_t i = 0; i < out->count; i++)
        out->relevant += out->list[i].is_relevant;
    return true;
}

void hits_free(struct hits *hits)
{
    free(hits->list);
    *hits = (struct hits){ 0 };
}

static void add_shown_name(const struct file *file, struct buf *out)
{
    size_t start = out->n;
    utf8_add_repaired(out, slice_of(file->path + file->head.shown_from));
    for (size_t i = start; i < out->n; i++)
        out->p[i] = out->p[i] < ' ' ? ' ' : out->p[i];
}

void hit_add_source(const struct hit *hit, struct buf *out)
{
    add_shown_name(hit->file, out);
    if (hit->chunk->page_number)
        buf_printf(out, ", page %u", hit->chunk->page_number);
}

void hits_write(const struct hits *hits, struct node results)
{
    for (size_t i = 0; i < hits->count; i++) {
        const struct hit *hit = &hits->list[i];
        struct node row = put_object(results, NULL);
        struct slice text = file_text(hit->file, hit->chunk->text);
        struct hex source = hex_of(hash_of(slice_of(hit->file->path)));
        put_format(row, "chunk_id", "%.16s-%td", source.text, hit->chunk - hit->file->chunks);
        put_format(row, "source_id", "%.16s", source.text);
        put_text(row, "source_path", hit->file->path);
        file_put_page_number(row, hit->chunk->page_number);
        put_real(row, "score", round(hit->score * 1e6) / 1e6);
        put_bool(row, "relevant", hit->is_relevant);
        put_slice(row, "text_preview",
                  (struct slice){ text.p,
                                  utf8_valid_prefix((struct slice){
                                      text.p, text.n < PREVIEW_BYTES ? text.n : PREVIEW_BYTES }) });
        put_slice(row, "text", text);
    }
}

void corpus_add_caveats(const struct corpus *corpus, struct buf *out)
{
    const struct contents *c = &corpus->contents;
    size_t unread = 0;
    for (const struct file *f = c->files; f < c->files + c->file_count; f++) {
        if (!*f->note || unread++ >= MOST_NAMED)
            continue;
        buf_add_text(out, unread == 1 ? "Not read, or only in part: " : ", ");
        add_shown_name(f, out);
    }
    if (unread > MOST_NAMED)
        buf_printf(out, " and %zu more", unread - MOST_NAMED);
    buf_add_text(out, unread ? ".\n" : "");
    buf_add_text(out, c->index.chunk_count ? "" : "The corpus holds no text.\n");
    if (corpus->embedder.engine.worker.pid || !c->index.chunk_count)
        return;
    if (c->making.embedding_model)
        buf_printf(out, "Searched by words alone: the embedding model %s is gone or has changed.\n",
                   c->making.embedding_model);
    else if (c->making.words_by_choice)
        buf_add_text(out, "Searched by words alone: the corpus was made without an embedder.\n");
    else
        buf_printf(out,
                   "Searched by words alone: there is no embedding model. Pull %s, and add the "
                   "files again.\n",
                   starter_embedder);
}
