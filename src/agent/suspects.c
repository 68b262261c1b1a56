#include "agent/suspects.h"

#include "agent/recipes.h"
#include "agent/reply.h"

enum {
    MOST_SUSPECTS = 6,
    MOST_FUNCTIONS = 2000,
    LARGEST_FUNCTION = 6000,
    EXAMPLE_BYTES = 500,
    LONGEST_EXAMPLE = 200
};

struct slice suspect_text(const struct suspect *s, size_t from)
{
    return lines_between(&s->lines, from, s->function.end);
}

struct code_file {
    const char *path;
    struct buf view;
    struct lines lines;
};

struct candidate {
    size_t source;
    struct function function;
    struct slice body;
    double score;
    bool is_named;
};

static void sources_free(struct buf *sources)
{
    BUF_EACH (sources, struct code_file, source) {
        buf_free(&source->view);
        lines_free(&source->lines);
    }
    buf_free(sources);
}

static void weigh(const struct task *t, const struct clues *clues, const char *path,
                  struct slice tests, struct candidate *c)
{
    struct slice name = c->function.name, task = buf_slice(&t->text),
                 evidence = buf_slice(&clues->evidence);
    SCOPED(free_scoped) char *test_name = text_format("test_%.*s", (int)name.n, name.p);
    bool has_frame = false;
    BUF_EACH (&clues->frames, const struct frame, frame)
        has_frame |= frame->path == path && frame->line >= c->function.start &&
                     frame->line < c->function.end;
    c->is_named = has_frame || text_has_word(evidence, name) ||
                  slice_find(evidence, slice_of(test_name)) < evidence.n;
    c->score = 0.1 + 4 * c->is_named + 2 * has_frame + 4 * text_has_word(task, name) +
               text_has_word(tests, name) + text_has_word(task, slice_of(basename(path)));
}

static int by_score(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    if (x->score != y->score)
        return x->score < y->score ? 1 : -1;
    return x->source != y->source                  ? (x->source > y->source ? 1 : -1)
           : x->function.start > y->function.start ? 1
                                                   : -1;
}

/* A fault often lies in what a suspect calls. */
static void rank(struct buf *candidates)
{
    struct candidate *all = BUF_ITEMS(candidates, struct candidate);
    size_t count = BUF_COUNT(candidates, struct candidate);
    for (int depth = 0; count && depth <= 2; depth++) {
        for (size_t i = 0; depth && i < count && i < MOST_SUSPECTS; i++) {
            for (size_t j = i + 1; j < count; j++) {
                if (all[j].score >= all[i].score * 0.8 ||
                    !text_has_word(all[i].body, all[j].function.name))
                    continue;
                all[j].score = all[i].score * 0.8;
                all[j].is_named |= all[i].is_named;
            }
        }
        qsort(all, count, sizeof *all, by_score);
    }
}

struct buf suspects_find(struct task *t, const struct clues *clues)
{
    SCOPED(sources_free) struct buf sources = { 0 };
    SCOPED(buf_free) struct buf tests = { 0 }, candidates = { 0 };
    struct buf suspects = { 0 };
    BUF_EACH (&clues->likely, const char *, path) {
        struct code_file source = { .path = *path };
        bool is_code =
            *language_of(*path) && workspace_read(&t->ws, *path, &source.view, &(struct err){ 0 });
        buf_add(&tests, path_is_test(*path) ? buf_slice(&source.view) : slice_of(""));
        source.lines =
            lines_of(is_code && !path_is_test(*path) ? buf_slice(&source.view) : slice_of(""));
        BUF_PUSH(&sources, source);
    }
    for (size_t i = 0; i < BUF_COUNT(&sources, struct code_file); i++) {
        const struct code_file *source = &BUF_ITEMS(&sources, struct code_file)[i];
        for (struct candidate c = { .source = i };
             BUF_COUNT(&candidates, struct candidate) < MOST_FUNCTIONS &&
             function_next(&source->lines, c.function.end, &c.function);) {
            c.body = lines_between(&source->lines, c.function.body, c.function.end);
            weigh(t, clues, source->path, buf_slice(&tests), &c);
            if (c.body.n < LARGEST_FUNCTION)
                BUF_PUSH(&candidates, c);
        }
    }
    rank(&candidates);
    BUF_EACH (&candidates, const struct candidate, c) {
        const struct code_file *source = &BUF_ITEMS(&sources, struct code_file)[c->source];
        if (BUF_COUNT(&suspects, struct suspect) == MOST_SUSPECTS ||
            c->score < BUF_ITEMS(&candidates, struct candidate)->score * 0.3)
            break;
        struct suspect s = { text_format("%s", source->path),
                             text_format("%.*s", (int)c->function.name.n, c->function.name.p),
                             .function = c->function, .score = c->score, .is_named = c->is_named };
        buf_add(&s.view, buf_slice(&source->view));
        s.lines = lines_of(buf_slice(&s.view));
        s.function.name = slice_of(s.name);
        BUF_PUSH(&suspects, s);
    }
    return suspects;
}

void suspects_free(struct buf *suspects)
{
    BUF_EACH (suspects, struct suspect, s) {
        free(s->path), free(s->name);
        buf_free(&s->view);
        lines_free(&s->lines);
    }
    buf_free(suspects);
}

static bool add_example(struct slice line, struct buf *out)
{
    line = slice_trim(line);
    TRY(line.n < LONGEST_EXAMPLE && out->n + line.n < EXAMPLE_BYTES &&
        slice_find(buf_slice(out), line) == out->n);
    buf_printf(out, "%.*s\n", (int)line.n, line.p);
    return true;
}

/* First the lines that failed, then others that use the function. */
void suspect_add_examples(struct task *t, const struct clues *clues, const struct suspect *s,
                          struct buf *out, struct buf *paths)
{
    SCOPED(buf_free) struct buf view = { 0 };
    SCOPED(free_scoped) char *call = text_format("%s(", s->name);
    BUF_EACH (&clues->likely, const char *, path) {
        if (!path_is_test(*path) || !workspace_read(&t->ws, *path, &view, &(struct err){ 0 }))
            continue;
        SCOPED(lines_free) struct lines lines = lines_of(buf_slice(&view));
        size_t before = out->n;
        BUF_EACH (&clues->frames, const struct frame, frame)
            if (frame->path == *path && frame->line < lines.count &&
                slice_find(lines_at(&lines, frame->line), slice_of(call)) <
                    lines_at(&lines, frame->line).n)
                add_example(lines_at(&lines, frame->line), out);
        for (size_t i = 0; i < lines.count; i++)
            if (slice_find(lines_at(&lines, i), slice_of(call)) < lines_at(&lines, i).n)
                add_example(lines_at(&lines, i), out);
        if (out->n > before)
            buf_add_listed(paths, *path);
    }
}
