/* Spaces, accents and direction within a run of glyphs. */
#include <fribidi.h>
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "extract/layout.h"
#include "extract/prose.h"

static const float least_space = 0.14F; /* of the font's size */
enum { FIRST_RTL = 0x590, FIRST_HAN = 0x2e80, LAST_HAN = 0x9fff, LONGEST_OVERPRINT = 200 };

static bool is_rtl(int32_t code)
{
    return code >= FIRST_RTL && FRIBIDI_IS_RTL(fribidi_get_bidi_type((FriBidiChar)code));
}

bool glyphs_are_rtl(const struct glyph *glyphs, size_t count)
{
    size_t rtl = 0, latin = 0;
    for (const struct glyph *g = glyphs; g < glyphs + count; g++) {
        rtl += is_rtl(g->code);
        latin += (g->code | 0x20) >= 'a' && (g->code | 0x20) <= 'z';
    }
    return rtl > latin;
}

static bool is_mark(const struct glyph *g)
{
    return g->code >= 0x300 && utf8proc_category(g->code) == UTF8PROC_CATEGORY_MN;
}

static bool is_digit(const struct glyph *g)
{
    return g->code >= '0' && g->code <= '9';
}

static bool is_han(const struct glyph *g)
{
    return g->code >= FIRST_HAN && g->code <= LAST_HAN;
}

static float middle(const struct glyph *g)
{
    return (g->start + g->end) / 2;
}

/* TeX and others print an accent as a glyph of its own, over the letter. Gives the combining one.
 */
static int32_t accent_over(const struct glyph *accent, const struct glyph *letter)
{
    static const int32_t accents[][2] = {
        { '`', 0x300 },   { 0xb4, 0x301 },  { '^', 0x302 },   { 0x2c6, 0x302 }, { '~', 0x303 },
        { 0x2dc, 0x303 }, { 0xaf, 0x304 },  { 0x2d8, 0x306 }, { 0x2d9, 0x307 }, { 0xa8, 0x308 },
        { 0x2da, 0x30a }, { 0x2dd, 0x30b }, { 0x2c7, 0x30c }, { 0xb8, 0x327 },  { 0x2db, 0x328 },
    };
    if (middle(accent) > letter->start && middle(accent) < letter->end)
        for (size_t i = 0; i < COUNT(accents); i++)
            if (accent->code == accents[i][0])
                return accents[i][1];
    return 0;
}

/* Bold and shadows are often faked by drawing the same again. */
static bool is_overprint(const struct glyph *first, const struct glyph *g)
{
    for (const struct glyph *h = g; h-- > first && g - h < LONGEST_OVERPRINT;)
        if (h->code == g->code && fabsf(h->start - g->start) < 0.3F * (g->end - g->start) &&
            fabsf(h->baseline - g->baseline) < 0.2F * g->size)
            return true;
    return false;
}

static bool gap_before(const struct glyph *g, const struct glyph *last, float reach)
{
    /* A footnote's number or an exponent must not read as one more digit. */
    if (is_digit(g) && is_digit(last) && g->size < 0.85F * last->size)
        return true;
    /* Justified Han is spread out, and has no spaces to confuse that with. */
    bool han = is_han(g) && is_han(last);
    return !is_mark(g) &&
           g->start - reach > (han ? 0.5F : least_space) * fmaxf(g->size, last->size);
}

static void add_glyph(const struct drawing *d, const struct glyph *g, struct buf *out)
{
    if (g->text_size == 1 && g->code <= ' ' &&
        (g->code == ' ' || (g->code >= '\t' && g->code <= '\r')))
        prose_add_space(out);
    else
        buf_add(out, slice_at(d->text.p + g->text_at, g->text_size));
}

static void write_as_drawn(const struct drawing *d, const struct glyph *first, size_t count,
                           struct buf *out)
{
    float reach = first->start;
    for (const struct glyph *g = first, *end = first + count; g < end; g++) {
        if (middle(g) < reach && is_overprint(first, g))
            continue;
        int32_t accent = g + 1 < end ? accent_over(g, g + 1) : 0;
        const struct glyph *letter = accent ? g + 1 : g;
        if (!accent && g + 1 < end)
            accent = accent_over(g + 1, g);
        if (g > first && gap_before(letter, g - 1, reach))
            prose_add_space(out);
        if (accent && letter->code == 0x131) /* an i without its dot */
            prose_put(out, 'i');
        else
            add_glyph(d, letter, out);
        if (accent)
            prose_put(out, accent);
        reach = fmaxf(reach, letter->end);
        g += accent != 0;
    }
}

static int by_place(const void *a, const void *b)
{
    const struct glyph *g = a, *h = b;
    return middle(g) != middle(h)     ? (middle(g) > middle(h)) - (middle(g) < middle(h))
           : is_mark(g) != is_mark(h) ? is_mark(g) - is_mark(h)
                                      : (g->text_at > h->text_at) - (g->text_at < h->text_at);
}

/* Gives each mark the place of its letter: the nearer of those drawn before and after it. */
static void seat_marks(struct glyph *glyphs, size_t count)
{
    const struct glyph *before = NULL, *after = glyphs, *end = glyphs + count;
    for (struct glyph *g = glyphs; g < end; g++) {
        if (!is_mark(g)) {
            before = g;
            continue;
        }
        while (after < end && (after < g || is_mark(after)))
            after++;
        bool later = after < end &&
                     (!before || fabsf(after->start - g->start) < fabsf(before->start - g->start));
        const struct glyph *letter = later ? after : before;
        g->start = letter ? letter->start : g->start;
        g->end = letter ? letter->end : g->end;
    }
}

/* The bidirectional algorithm, applied to the order on the page, undoes itself. It is given a
 * letter with its marks as one unit, so that the characters of a ligature keep their order. */
static void write_bidirectional(const struct drawing *d, struct glyph *glyphs, size_t count,
                                bool rtl, struct buf *out)
{
    seat_marks(glyphs, count);
    qsort(glyphs, count, sizeof *glyphs, by_place);
    SCOPED(free_scoped) FriBidiChar *codes = must_have(calloc(2 * count, sizeof *codes));
    SCOPED(free_scoped) FriBidiStrIndex *order = must_have(calloc(2 * count, sizeof *order));
    SCOPED(free_scoped) struct glyph **units = must_have(calloc(2 * count, sizeof *units));
    FriBidiStrIndex n = 0;
    float reach = glyphs->start;
    for (struct glyph *g = glyphs; g < glyphs + count; reach = fmaxf(reach, g->end), g++) {
        if (g > glyphs && (is_mark(g) || is_overprint(glyphs, g)))
            continue;
        if (g > glyphs && gap_before(g, g - 1, reach))
            codes[n++] = ' ';
        units[n] = g;
        codes[n++] = (FriBidiChar)g->code;
    }
    FriBidiParType direction = rtl ? FRIBIDI_PAR_RTL : FRIBIDI_PAR_LTR;
    if (!fribidi_log2vis(codes, n, &direction, NULL, NULL, order, NULL))
        abort();
    for (FriBidiStrIndex i = 0; i < n; i++) {
        const struct glyph *g = units[order[i]];
        if (!g)
            prose_add_space(out);
        else
            do
                add_glyph(d, g, out);
            while (++g < glyphs + count && is_mark(g));
    }
}

void run_write(const struct drawing *d, const struct run *run, bool page_is_rtl, struct buf *out)
{
    struct glyph *glyphs = ITEMS(struct glyph, d->glyphs) + run->first;
    for (size_t i = 0; i < run->count; i++)
        if (is_rtl(glyphs[i].code)) {
            write_bidirectional(d, glyphs, run->count,
                                page_is_rtl || glyphs_are_rtl(glyphs, run->count), out);
            return;
        }
    write_as_drawn(d, glyphs, run->count, out);
}
