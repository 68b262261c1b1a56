#include "agent/tries.h"

#include <math.h>

#include "agent/controller.h"
#include "agent/reply.h"
#include "base/text.h"
#include "workspace/pattern.h"

enum {
    WHOLE_HEAD_BYTES = 1200,
    FAILURE_BYTES = 900,
    LINE_TOKENS = 48,
    LEAST_BODY_TOKENS = 160,
    TELLING_LINE = 8,
    PIECE = 40
};
static const char system_prompt[] = "You are an expert programmer. You write correct, simple code.";
static const double sampling = 0.8, taste_discount = 6;

struct doubt {
    size_t at, length; /* in the body */
    char instead[PIECE];
    double score;
    bool is_first; /* of those at its place */
};

static struct slice body_of(const struct tries *tries)
{
    return suspect_text(tries->suspect, tries->suspect->function.body);
}

/* All that is above the function if that is little; else what it may need: imports, its class, its
 * comment. */
static void add_surroundings(const struct suspect *s, struct buf *out)
{
    static struct pattern needed = {
        .source =
            "\\A(?:import |from \\S+ import |#include |use |using |package |const .*require\\()"
    };
    size_t comment = s->function.start, outer = comment;
    if (s->lines.starts[comment] <= WHOLE_HEAD_BYTES)
        comment = outer = 0;
    while (comment && slice_trim(lines_at(&s->lines, comment - 1)).n > 1 &&
           strchr("#/*@", *slice_trim(lines_at(&s->lines, comment - 1)).p))
        comment--;
    while (outer && s->function.indent &&
           (line_indent(lines_at(&s->lines, outer)) >= s->function.indent ||
            !slice_trim(lines_at(&s->lines, outer)).n))
        outer--;
    for (size_t i = 0; i < comment; i++)
        if (i == outer ||
            (out->n < WHOLE_HEAD_BYTES && pattern_is_in(&needed, lines_at(&s->lines, i))))
            buf_add(out, lines_at(&s->lines, i));
    while (!out->n && !slice_trim(lines_at(&s->lines, comment)).n)
        comment++;
    buf_add(out, lines_between(&s->lines, comment, s->function.body));
}

/* Another name for a variable, or other words in a comment, would mend nothing. */
static bool is_matter_of_taste(const struct tries *tries, size_t at, size_t length)
{
    static struct pattern naming = { .source =
                                         "\\A([A-Za-z_]\\w*+) *+(?::?=(?!=)|,|(?:in|of)\\b)" };
    static struct pattern comment = { .source = "(?:^|[ \\t])(?:#|//|/\\*)[^\\n]*+\\z" };
    struct slice body = body_of(tries);
    struct match m = { 0 };
    if (pattern_is_in(&comment, (struct slice){ body.p, at }))
        return true;
    at += line_indent((struct slice){ body.p + at, length });
    while (at && at < body.n && is_name_letter(body.p[at]) && is_name_letter(body.p[at - 1]))
        at--;
    const struct suspect *s = tries->suspect;
    struct slice before = suspect_text(s, s->function.start);
    before.n -= body.n - at;
    return pattern_next(&naming, slice_from(body, at), &m) && !text_has_word(before, m.group[1]);
}

static void on_doubts(void *context, yyjson_val *list)
{
    struct tries *tries = context;
    struct slice body = body_of(tries);
    size_t i, n, last = SIZE_MAX;
    yyjson_val *d;
    yyjson_arr_foreach (list, i, n, d) {
        size_t after = (size_t)json_int(d, "after"), length = (size_t)json_int(d, "length");
        double likelihood = yyjson_get_num(yyjson_obj_get(d, "likelihood")),
               odds = yyjson_get_num(yyjson_obj_get(d, "log_odds"));
        struct slice instead = json_slice(d, "instead");
        /* The first token may begin in the head. A comment changes nothing. */
        if (after > body.n || length > body.n + 1 - after || instead.n >= PIECE ||
            slice_find(instead, slice_of("\xef\xbf\xbd")) < instead.n ||
            slice_starts(slice_trim(instead), slice_of("#")) ||
            slice_starts(slice_trim(instead), slice_of("//")))
            continue;
        bool overlaps = length + after > body.n;
        if (overlaps && *instead.p != '\n')
            continue;
        struct doubt doubt = { body.n + overlaps - after - length, length - overlaps,
                               .score = log(likelihood) + log1p(exp(odds)) * 0.5 +
                                        (odds < 0 ? odds : 0) };
        if (doubt.at < body.n && (body.p[doubt.at] & 0xc0) == 0x80)
            continue;
        snprintf(doubt.instead, sizeof doubt.instead, "%s", (const char *)instead.p + overlaps);
        doubt.score -= is_matter_of_taste(tries, doubt.at, doubt.length) ? taste_discount : 0;
        doubt.is_first = doubt.at != last;
        last = doubt.at;
        BUF_PUSH(&tries->doubts, doubt);
    }
}

static int by_score(const void *a, const void *b)
{
    double x = ((const struct doubt *)a)->score, y = ((const struct doubt *)b)->score;
    return (x < y) - (x > y);
}

static bool ask(struct task *t, struct slice request, struct completion plan, struct buf *reply,
                struct err *e)
{
    SCOPED(completed_free) struct completed done = { 0 };
    SCOPED(buf_free) struct buf blocks = { 0 };
    blocks_add(&blocks, "system", slice_of(system_prompt));
    blocks_add(&blocks, "user", request);
    plan.blocks = blocks;
    plan.stop = "\n```";
    TRY(task_ask(t, &plan, &done, e) || done.is_too_long);
    buf_add(reply, call_was_cut(&done.call) ? slice_of("") : buf_slice(&done.reply));
    return true;
}

static bool record_reading(struct task *t, const char *path, struct err *e)
{
    SCOPED(result_free) struct result result = { 0 };
    struct node action = action_new(ACTION_READ_FILE);
    put_text(action, "path", path);
    return controller_do_new(t, action, BY_CONTROLLER, &result, e);
}

bool tries_open(struct task *t, const struct clues *clues, struct tries *tries, struct err *e)
{
    const struct suspect *s = tries->suspect;
    SCOPED(buf_free) struct buf examples = { 0 }, paths = { 0 }, opening = { 0 }, code = { 0 };
    if (tries->is_open)
        return true;
    tries->is_open = true;
    buf_add_listed(&paths, s->path);
    suspect_add_examples(t, clues, s, &examples, &paths);
    for (const char *path = NULL; (path = buf_next_listed(&paths, path));)
        TRY(record_reading(t, path, e));
    buf_printf(&tries->request, "%s\n\nWrite a correct version of the function `%s`.",
               buf_text(&t->text), s->name);
    if (examples.n) {
        buf_add_text(&tries->request, " It must pass these tests:\n");
        reply_add_fenced(s->path, buf_slice(&examples), &tries->request);
    }
    add_surroundings(s, &code);
    buf_printf(&tries->head, "```%s\n%s", language_of(s->path), buf_text(&code));
    if (t->remote.provider != PROVIDER_TACET) { /* It may not be shown the head as its own words. */
        buf_printf(&tries->request, "\nIt begins:\n%s```\nReply with the whole function.",
                   buf_text(&tries->head));
        return true;
    }
    buf_add(&opening, buf_slice(&tries->head));
    buf_add(&opening, body_of(tries));
    TRY(!body_of(tries).n || ask(t, buf_slice(&tries->request),
                                 (struct completion){ .opening = buf_slice(&opening),
                                                      .context = tries,
                                                      .weighed_bytes = body_of(tries).n,
                                                      .doubts = on_doubts },
                                 &code, e));
    if (tries->doubts.n)
        qsort(tries->doubts.p, BUF_COUNT(&tries->doubts, struct doubt), sizeof(struct doubt),
              by_score);
    return true;
}

/* A body that is being written, from the place of a doubt on or from its start. */
struct writing {
    const struct tries *tries;
    enum try_kind kind;
    struct buf body;
    bool holds_feed; /* its last line feed is left for the model to write */
    size_t first,
        line; /* where the doubted line starts in it, and that line's number in the file */
};

/* If the model has come back to a line of the old code, appends the new body: its own up to there,
 * and the old from there on. */
static bool rejoin(const struct writing *w, struct slice body, struct buf *out)
{
    const struct suspect *s = w->tries->suspect;
    for (struct slice rest = slice_from(body, w->first), line;
         take_line(&rest, &line) && line.p + line.n < body.p + body.n;) {
        bool is_doubted = line.p == body.p + w->first;
        size_t next = w->kind == TRY_LINE && slice_trim(line).n ? w->line + 1 : 0;
        line.n++;
        for (size_t i = s->function.end;
             slice_trim(line).n >= TELLING_LINE && i-- > w->line + is_doubted;)
            next = slice_equal(line, lines_at(&s->lines, i)) ? i + 1 : next;
        if (!next)
            continue;
        buf_add(out, (struct slice){ body.p, body.n - rest.n });
        buf_add(out, suspect_text(s, next));
        return true;
    }
    return false;
}

/* Appends the new body if it is all there, or if `is_last`. */
static bool settle(const struct writing *w, struct slice reply, bool is_last, struct buf *out)
{
    SCOPED(buf_free) struct buf text = { 0 };
    bool is_over;
    buf_add(&text, buf_slice(&w->body));
    buf_add(&text, slice_from(reply, w->holds_feed && *reply.p == '\n'));
    buf_add_text(&text, is_last ? "\n" : "");
    const struct function *f = &w->tries->suspect->function;
    struct slice body = { text.p, function_extent(f, buf_slice(&text), true, &is_over) };
    is_over &= !f->has_braces || is_last || reply.p[reply.n - 1] == '\n';
    if (w->kind <= TRY_BRANCH && rejoin(w, body, out))
        return true;
    buf_add(out, is_over || is_last ? body : slice_of(""));
    return is_over;
}

static bool is_whole(void *writing, struct slice reply)
{
    SCOPED(buf_free) struct buf body = { 0 };
    return settle(writing, reply, false, &body);
}

/* A reply that has the whole function, as from a server that took no opening. */
static bool take_function(const struct suspect *s, struct slice reply, struct buf *out)
{
    SCOPED(buf_free) struct buf text = { 0 };
    buf_printf(&text, "%.*s\n", (int)reply.n, reply.p);
    SCOPED(lines_free) struct lines lines = lines_of(buf_slice(&text));
    for (struct function f = { 0 }; function_next(&lines, f.end, &f);) {
        if (!slice_equal(f.name, s->function.name))
            continue;
        for (size_t i = f.body; i < f.end; i++) {
            buf_add(out, (struct slice){ lines_at(&s->lines, s->function.start).p,
                                         f.indent ? 0 : s->function.indent });
            buf_add(out, lines_at(&lines, i));
        }
        return true;
    }
    return false;
}

static const struct doubt *next_doubt(struct tries *tries, enum try_kind kind)
{
    while (tries->made[kind] < BUF_COUNT(&tries->doubts, struct doubt)) {
        const struct doubt *doubt = &BUF_ITEMS(&tries->doubts, struct doubt)[tries->made[kind]++];
        if (kind == TRY_SWAP || doubt->is_first)
            return doubt;
    }
    return NULL;
}

static void add_repair_request(const struct task *t, const struct suspect *s, struct buf *out)
{
    struct slice failure = buf_slice(&t->best.failure);
    buf_printf(out, "%s\n\nThe function `%s` has a bug:\n", buf_text(&t->text), s->name);
    reply_add_fenced(s->path, suspect_text(s, s->function.start), out);
    utf8_add_repaired(
        out, slice_from(failure, failure.n > FAILURE_BYTES ? failure.n - FAILURE_BYTES : 0));
    buf_add_text(out, "\nReply with the corrected function.");
}

static bool write_body(struct task *t, struct tries *tries, struct writing *w, struct buf *out,
                       struct err *e)
{
    SCOPED(buf_free) struct buf opening = { 0 }, reply = { 0 }, request = { 0 };
    buf_printf(&opening, "%s%s", buf_text(&tries->head), buf_text(&w->body));
    /* A line feed is one token with the next line's indentation, so the model must write both. */
    w->holds_feed = opening.p[opening.n - 1] == '\n';
    buf_truncate(&opening, opening.n - w->holds_feed);
    if (w->kind == TRY_REPAIR)
        add_repair_request(t, tries->suspect, &request);
    bool samples = w->kind >= TRY_REWRITE && tries->made[w->kind]++;
    TRY(ask(
        t, buf_slice(request.n ? &request : &tries->request),
        (struct completion){ .opening = buf_slice(&opening),
                             .temperature = samples ? sampling : 0,
                             .max_tokens = t->remote.provider != PROVIDER_TACET ? 0
                                           : w->kind == TRY_LINE
                                               ? LINE_TOKENS
                                               : LEAST_BODY_TOKENS + (int64_t)body_of(tries).n / 2,
                             .is_whole = is_whole,
                             .context = w },
        &reply, e));
    if (reply.n &&
        !(w->kind >= TRY_REWRITE && take_function(tries->suspect, buf_slice(&reply), out)))
        settle(w, buf_slice(&reply), true, out);
    return true;
}

bool tries_next(struct task *t, struct tries *tries, enum try_kind kind, struct buf *out,
                struct err *e)
{
    const struct suspect *s = tries->suspect;
    const struct doubt *doubt = kind <= TRY_BRANCH ? next_doubt(tries, kind) : NULL;
    struct writing w = { tries, kind, .line = s->function.body };
    SCOPED(buf_free) struct buf body = { 0 };
    buf_truncate(out, 0);
    if (kind <= TRY_BRANCH && !doubt)
        return true;
    if (doubt) {
        struct slice old = body_of(tries);
        buf_printf(&w.body, "%.*s%s", (int)doubt->at, old.p, doubt->instead);
        /* If both tokens end a line, it is the next line that is doubted. */
        size_t at =
            doubt->at + (doubt->at < old.n && old.p[doubt->at] == '\n' && *doubt->instead == '\n');
        while (w.line + 1 < s->function.end &&
               s->lines.starts[w.line + 1] <= s->lines.starts[s->function.body] + at)
            w.line++;
        w.first = s->lines.starts[w.line] - s->lines.starts[s->function.body];
        if (kind == TRY_SWAP)
            buf_printf(&body, "%s%.*s", buf_text(&w.body), (int)(old.n - doubt->at - doubt->length),
                       old.p + doubt->at + doubt->length);
    }
    bool written = kind == TRY_SWAP || write_body(t, tries, &w, &body, e);
    buf_free(&w.body);
    if (slice_trim(buf_slice(&body)).n) {
        buf_add(out, lines_between(&s->lines, s->function.start, s->function.body));
        utf8_add_repaired(out, buf_slice(&body));
    }
    return written;
}

void tries_free(struct tries *tries)
{
    buf_free(&tries->request);
    buf_free(&tries->head);
    buf_free(&tries->doubts);
}
