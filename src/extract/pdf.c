/* PDF: each page is read from its text, by OCR, or both. */
#include <leptonica/allheaders.h>
#include <math.h>

#include "extract/layout.h"
#include "extract/ocr.h"
#include "extract/prose.h"

enum { GRID = 64, DPI = 300, LARGEST_PICTURE = 36 * 1000 * 1000, LEAST_OUTLINES = 8 };
enum { MOST_STAMPED = 300 };                  /* glyphs that may have been added to a scan */
static const float least_image_share = 0.06F; /* of the page; less is a logo or an icon */
static const float least_text_share = 0.04F;  /* of its images; less is a stamp or a caption */

static void drawing_free(struct drawing *d)
{
    buf_free(&d->text);
    buf_free(&d->glyphs);
    buf_free(&d->fields);
    buf_free(&d->images);
}

static int cell_of(float place, float extent)
{
    return (int)fminf(fmaxf(place / extent * GRID, 0), GRID - 1);
}

/* How much of the page images cover; 0 if that is little, or they are the backdrop of its text. */
static float bare_image_share(const struct drawing *d)
{
    bool covered[GRID][GRID] = { 0 };
    float cells = 0, text_area = 0;
    for (size_t i = 0; i < ITEM_COUNT(struct box, d->images); i++) {
        struct box b = ITEMS(struct box, d->images)[i];
        for (int y = cell_of(b.top, d->height); y <= cell_of(b.bottom, d->height); y++)
            for (int x = cell_of(b.left, d->width); x <= cell_of(b.right, d->width); x++) {
                cells += (float)!covered[y][x];
                covered[y][x] = true;
            }
    }
    float share = cells / (GRID * GRID);
    if (share < least_image_share)
        return 0;
    for (size_t i = 0; i < ITEM_COUNT(struct glyph, d->glyphs); i++) {
        const struct glyph *g = &ITEMS(struct glyph, d->glyphs)[i];
        float x = fabsf(g->turns % 2 ? g->baseline : g->start);
        float y = fabsf(g->turns % 2 ? g->start : g->baseline);
        /* A watermark's letters are large, and count as ordinary ones. */
        if (covered[cell_of(y, d->height)][cell_of(x, d->width)])
            text_area += fminf(g->end - g->start, 12) * fminf(g->size, 12);
    }
    return text_area < least_text_share * share * d->width * d->height ? share : 0;
}

static PIX *render(size_t index, const struct drawing *d, double dpi, bool with_text)
{
    double most = 72 * sqrt(LARGEST_PICTURE / ((double)d->width * d->height));
    return poppler_render(index, fmin(dpi, most), with_text);
}

static enum fault read_picture(size_t index, const struct drawing *d, bool with_text,
                               struct reading *out)
{
    if (!ocr_is_on())
        return FAULT_NEEDS_OCR;
    SCOPED(pixDestroy) PIX *grey = render(index, d, DPI, with_text);
    return grey ? ocr_read(grey, out) : FAULT_DAMAGED;
}

/* Whether a page that has text may have more in its images or curves. */
static bool has_more_writing(size_t index, const struct drawing *d)
{
    size_t glyphs = ITEM_COUNT(struct glyph, d->glyphs);
    if (d->hidden_glyphs * 2 > glyphs) /* what an earlier OCR found */
        return false;
    float image_share = bare_image_share(d);
    if (image_share == 0 && (d->outlines < LEAST_OUTLINES || d->outlines * 4 <= glyphs))
        return false;
    if (glyphs < MOST_STAMPED && image_share > 0.5F) /* A glance misses very large letters. */
        return true;
    SCOPED(pixDestroy) PIX *grey = render(index, d, OCR_GLANCE_DPI, false);
    return !grey || ocr_glance(grey);
}

static enum fault read_pdf(size_t index, struct reading *out)
{
    SCOPED(drawing_free) struct drawing d = { 0 };
    SCOPED(buf_free) struct buf layer = { 0 };
    if (!poppler_draw(index, &d))
        return FAULT_DAMAGED;
    layout_write(&d, &layer);
    enum fault cause = FAULT_NONE;
    if (d.unmapped_glyphs * 2 > ITEM_COUNT(struct glyph, d.glyphs) ||
        prose_is_junk(buf_slice(&layer))) {
        cause = read_picture(index, &d, true, out);
        if (!out->by_ocr) /* The judgement may be wrong. */
            prose_add_known(&out->text, buf_slice(&layer));
    } else {
        prose_add_known(&out->text, slice_trim(buf_slice(&layer)));
        if (out->text.n ? has_more_writing(index, &d) : d.images.n || d.has_shapes)
            cause = read_picture(index, &d, false, out);
    }
    return cause == FAULT_NO_TEXT && out->text.n ? FAULT_NONE : cause;
}

const struct format pdf_format = { true, poppler_open, read_pdf, poppler_close };
