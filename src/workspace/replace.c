#include "workspace/replace.h"

#include "workspace/lines.h"
#include "workspace/pattern.h"

static void splice(struct buf *text, size_t from, size_t to, struct slice new)
{
    struct buf changed = { 0 };
    buf_add(&changed, (struct slice){ text->p, from });
    buf_add(&changed, new);
    buf_add(&changed, slice_from(buf_slice(text), to));
    buf_free(text);
    *text = changed;
}

static bool fail_places(size_t places, struct err *e)
{
    return fail(e, places ? "the text to replace is in several places: quote more lines around it"
                          : "the text to replace is not in the file: quote it exactly");
}

static bool is_at(const struct lines *all, size_t at, const struct lines *wanted)
{
    TRY(at <= all->count && wanted->count <= all->count - at);
    for (size_t i = 0; i < wanted->count; i++)
        TRY(slice_equal(slice_trim(lines_at(all, at + i)), slice_trim(lines_at(wanted, i))));
    return true;
}

/* With a line feed before each line and after the last, a search finds whole lines only. */
static struct buf framed(struct slice text, bool exactly)
{
    struct buf out = { 0 };
    buf_add_text(&out, "\n");
    for (struct slice line; take_line(&text, &line);) {
        buf_add(&out, exactly ? line : slice_trim(line));
        buf_add_text(&out, "\n");
    }
    return out;
}

/* Counts up to two, and sets `*at` to the line of the first. */
static size_t count_places(struct slice text, struct slice wanted, bool exactly, size_t *at)
{
    SCOPED(buf_free) struct buf all = framed(text, exactly), part = framed(wanted, exactly);
    size_t offset = slice_find(buf_slice(&all), buf_slice(&part));
    struct slice rest = slice_from(buf_slice(&all), offset + 1);
    *at = lines_count((struct slice){ all.p, offset + 1 }) - 1;
    return offset == all.n ? 0 : 1 + (slice_find(rest, buf_slice(&part)) < rest.n);
}

/* Each line that starts with `quoted` starts with `real` instead. */
static void add_indented(struct slice text, struct slice quoted, struct slice real, struct buf *out)
{
    for (struct slice line; take_line(&text, &line);) {
        bool shifts = line.n && slice_starts(line, quoted);
        buf_add(out, shifts ? real : slice_of(""));
        buf_add(out, slice_from(line, shifts ? quoted.n : 0));
        buf_add_text(out, "\n");
    }
}

bool replace_lines(struct buf *text, struct slice old, struct slice new, size_t *hint,
                   struct err *e)
{
    SCOPED(lines_free) struct lines all = lines_of(buf_slice(text)), wanted = lines_of(old);
    SCOPED(buf_free) struct buf indented = { 0 };
    size_t at = *hint, places = is_at(&all, at, &wanted), first = 0;
    for (int exactly = 1; exactly >= 0 && !places && wanted.count; exactly--)
        places = count_places(all.text, old, exactly, &at);
    if (places != 1)
        return fail_places(places, e);
    while (first < wanted.count && !slice_trim(lines_at(&wanted, first)).n)
        first++;
    struct slice quoted = first < wanted.count ? lines_at(&wanted, first) : slice_of("");
    struct slice real = first < wanted.count ? lines_at(&all, at + first) : quoted;
    quoted.n = line_indent(quoted);
    real.n = line_indent(real);
    add_indented(new, quoted, real, &indented);
    splice(text, all.starts[at], all.starts[at + wanted.count], buf_slice(&indented));
    *hint = at;
    return true;
}

bool replace_once(struct buf *text, struct slice old, struct slice new, struct err *e)
{
    size_t at = slice_find(buf_slice(text), old);
    struct slice rest = slice_from(buf_slice(text), at + 1);
    if (!old.n)
        return fail(e, "the text to replace is empty");
    bool is_there = at < text->n, is_alone = slice_find(rest, old) == rest.n;
    /* Whole lines that were quoted without their indentation need it on every new line. */
    bool is_lines = old.p[old.n - 1] == '\n';
    if ((!is_there || is_lines) && replace_lines(text, old, new, &(size_t){ SIZE_MAX }, e))
        return true;
    if (!is_there || !is_alone)
        return is_there && fail_places(2, e);
    splice(text, at, at + old.n, new);
    return true;
}

bool replace_check_whole(struct slice old, struct slice new, struct err *e)
{
    static struct pattern remark = {
        .source = "(?i)^[ \\t]*+(?:(?:#|//|/\\*|<!--|--)[ "
                  "\\t(\\[]*+(?:\\.\\.\\.|\xe2\x80\xa6|(?:the )?rest of |"
                  "(?:keep |the )?(?:existing|remaining|previous|original|other) "
                  "(?:code|func|meth|impl|cont|lines|imports)|"
                  "(?:code |everything else )?(?:remains? |stays? |is )?(?:unchanged|the "
                  "same|omitted)|same as (?:before|above))"
                  "|\\.\\.\\.[ \\t(]*+(?:rest|existing|remaining|unchanged|same)).*"
    };
    static struct pattern dots = { .source = "^[ \\t]*+\\.\\.\\.[ \\t]*+$" };
    bool elides = 2 * new.n < old.n &&pattern_is_in(&dots, new) && !pattern_is_in(&dots, old);
    for (struct match m = { 0 }; !elides && pattern_next(&remark, new, &m);)
        elides = new.n < old.n + m.group[0].n &&slice_find(old, slice_trim(m.group[0])) == old.n;
    return !elides ||
           fail(e, "the new text leaves code out with a remark such as '... rest unchanged': "
                   "write every line, or replace only the lines that change");
}
