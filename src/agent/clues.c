#include "agent/clues.h"

#include <ctype.h>
#include <math.h>

#include "agent/controller.h"
#include "agent/recipes.h"
#include "agent/reply.h"
#include "workspace/pattern.h"
#include "workspace/sweep.h"

enum {
    TERM_BITS = 64,
    MOST_OF_THE_TASK = 32,
    SLOTS = 512,
    SHORTEST_TERM = 3,
    MOST_LIKELY = 12,
    MOST_FRAMES = 24,
    LINES_BEFORE = 3
};
enum { LARGEST_LOOKED_AT = 1 << 20, USUAL_SIZE = 8000 };

bool is_name_letter(uint8_t c)
{
    return (uint8_t)((c | 0x20) - 'a') < 26 || (uint8_t)(c - '0') < 10 || c == '_';
}

bool text_has_word(struct slice text, struct slice word)
{
    for (size_t from = 0, at;
         word.n && (at = from + slice_find(slice_from(text, from), word)) < text.n; from = at + 1)
        if ((!at || !is_name_letter(text.p[at - 1])) &&
            (at + word.n == text.n || !is_name_letter(text.p[at + word.n])))
            return true;
    return false;
}

bool clues_ask_for_more(const struct task *t)
{
    static struct pattern making = {
        .source =
            "(?i)\\A(?:please |can you )?(?:add|create|implement|write|rename|extend|support)\\b"
    };
    return pattern_is_in(&making, buf_slice(&t->text));
}

/* Names, in any letter case, by their hashes. */
struct terms {
    uint32_t hashes[SLOTS];
    uint8_t numbers[SLOTS];
    size_t count, of_the_task;
    struct marks {
        uint64_t in_text;
        size_t size;
    } * files;
};

/* Takes the next name from `text`, and finds its slot. */
static bool take_term(const struct terms *terms, struct slice *text, bool splits, uint32_t *hash,
                      size_t *slot)
{
    for (size_t i = 0, length = 0; i <= text->n; i++) {
        if (i < text->n && is_name_letter(text->p[i]) && (!splits || text->p[i] != '_')) {
            *hash = ((length++ ? *hash : 0) ^ (text->p[i] | 0x20)) * 16777619U;
        } else if (length < SHORTEST_TERM) {
            length = 0;
        } else {
            *text = slice_from(*text, i);
            *hash |= 1;
            for (*slot = *hash >> 23; terms->hashes[*slot] && terms->hashes[*slot] != *hash;)
                *slot = (*slot + 1) % SLOTS;
            return true;
        }
    }
    return false;
}

static void add_terms(struct terms *terms, struct slice text, size_t most)
{
    uint32_t hash = 0;
    for (size_t slot; terms->count < most && take_term(terms, &text, false, &hash, &slot);
         terms->hashes[slot] = hash)
        if (!terms->hashes[slot])
            terms->numbers[slot] = (uint8_t)terms->count++;
}

static uint64_t terms_in(const struct terms *terms, struct slice text, bool splits)
{
    uint64_t found = 0;
    uint32_t hash = 0;
    for (size_t slot; take_term(terms, &text, splits, &hash, &slot);)
        found |= (uint64_t)(terms->hashes[slot] != 0) << terms->numbers[slot];
    return found;
}

static void mark_file(void *context, size_t index, const char *path, struct slice raw)
{
    (void)path;
    struct terms *terms = context;
    terms->files[index] =
        (struct marks){ raw.n < LARGEST_LOOKED_AT ? terms_in(terms, raw, false) : 0, raw.n };
}

/* Output names a file by any of its endings, or by a path that ends with it. */
static const char *file_named(const struct buf *paths, struct slice name)
{
    const char *found = NULL;
    size_t best = 0;
    BUF_EACH (paths, const char *, path) {
        size_t n = strlen(*path), shared = n < name.n ? n : name.n;
        if (shared > best && !memcmp(*path + n - shared, name.p + name.n - shared, shared) &&
            (n == name.n ||
             (n > shared ? (*path)[n - shared - 1] : (char)name.p[name.n - shared - 1]) == '/'))
            found = *path, best = shared;
    }
    return found;
}

static void find_frames(struct task *t, const struct buf *paths, struct slice failure,
                        struct clues *out)
{
    static struct pattern place = {
        .source = "(?<![\\w./-])([\\w./-]+\\.\\w{1,5})(?:\", line |:)(\\d{1,7})"
    };
    SCOPED(buf_free) struct buf view = { 0 };
    for (struct match m = { 0 }; BUF_COUNT(&out->frames, struct frame) < MOST_FRAMES &&
                                 pattern_next(&place, failure, &m);) {
        struct frame frame = { file_named(paths, m.group[1]),
                               strtoul((const char *)m.group[2].p, NULL, 10) - 1 };
        if (!frame.path || !workspace_read(&t->ws, frame.path, &view, &(struct err){ 0 }))
            continue;
        SCOPED(lines_free) struct lines lines = lines_of(buf_slice(&view));
        if (frame.line >= lines.count)
            continue;
        BUF_PUSH(&out->frames, frame);
        size_t from =
            frame.line; /* What an assertion is about is often worked out just above it. */
        while (from && frame.line - from < LINES_BEFORE &&
               slice_trim(lines_at(&lines, from - 1)).n &&
               slice_find(lines_at(&lines, from - 1), slice_of("assert")) ==
                   lines_at(&lines, from - 1).n)
            from--;
        buf_add(&out->evidence, lines_between(&lines, from, frame.line + 1));
    }
}

struct ranked {
    const char *path;
    double score;
};

static int by_score(const void *a, const void *b)
{
    const struct ranked *x = a, *y = b;
    return x->score == y->score ? strcmp(x->path, y->path) : x->score < y->score ? 1 : -1;
}

static double score_of(const struct task *t, const struct clues *clues, const struct terms *terms,
                       const double *weights, const char *path, struct marks marks)
{
    uint64_t in_path =
        terms_in(terms, slice_of(path), true) | terms_in(terms, slice_of(path), false);
    double in_text = 0, score = *language_of(path) ? 0.2 : 0;
    for (size_t i = 0; i < terms->count; i++) {
        in_text += (double)(marks.in_text >> i & 1) * weights[i];
        score += (double)(in_path >> i & 1) * 2 * weights[i];
    }
    score += in_text / sqrt(1 + (double)marks.size / USUAL_SIZE) * (*language_of(path) ? 1 : 0.5);
    score += !strncasecmp(path, "readme", strlen("readme")) && t->kind == TASK_INSPECT ? 1 : 0;
    score +=
        text_has_word(buf_slice(&t->text), slice_of(basename(path))) && strchr(path, '.') ? 100 : 0;
    BUF_EACH (&clues->frames, const struct frame, frame)
        if (frame->path == path)
            return score + 50;
    return marks.size ? score : 0;
}

void clues_find(struct task *t, struct slice failure, struct clues *out)
{
    SCOPED(buf_free) struct buf paths = { 0 }, ranking = { 0 };
    struct terms terms = { 0 };
    double weights[TERM_BITS];
    clues_free(out);
    if (!controller_allows(t, ACTION_READ_FILE))
        return;
    workspace_list(&t->ws, "", &paths);
    find_frames(t, &paths, failure, out);
    add_terms(&terms, buf_slice(&t->text), failure.n ? MOST_OF_THE_TASK : TERM_BITS);
    terms.of_the_task = terms.count;
    buf_add(&out->evidence, failure);
    add_terms(&terms, buf_slice(&out->evidence), TERM_BITS);

    size_t count = BUF_COUNT(&paths, char *);
    SCOPED(free_scoped)
    struct marks *files = terms.files = must_have(calloc(count + 1, sizeof *files));
    sweep_files(&t->ws, &paths, mark_file, &terms);
    for (size_t i = 0; i < terms.count; i++) {
        size_t having = 0;
        for (size_t j = 0; j < count; j++)
            having += files[j].in_text >> i & 1;
        weights[i] =
            log(1 + (double)count / (double)(having + 1)) * (i < terms.of_the_task ? 1 : 0.7);
    }
    for (size_t j = 0; j < count; j++) {
        const char *path = BUF_ITEMS(&paths, const char *)[j];
        struct ranked ranked = { path, score_of(t, out, &terms, weights, path, files[j]) };
        if (ranked.score > 0)
            BUF_PUSH(&ranking, ranked);
    }
    if (ranking.n)
        qsort(ranking.p, BUF_COUNT(&ranking, struct ranked), sizeof(struct ranked), by_score);
    /* Tests share the failure's words, and would crowd out the code that they test. */
    size_t tests = 0;
    BUF_EACH (&ranking, const struct ranked, ranked) {
        if (BUF_COUNT(&out->likely, char *) == MOST_LIKELY)
            break;
        if (!path_is_test(ranked->path) || tests++ < MOST_LIKELY / 4)
            BUF_PUSH(&out->likely, ranked->path);
    }
}

void clues_free(struct clues *clues)
{
    buf_free(&clues->evidence);
    buf_free(&clues->frames);
    buf_free(&clues->likely);
}
