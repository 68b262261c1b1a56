/* PDF: each page is read from its text, by OCR, or both. */
#include <leptonica/allheaders.h>
#include <math.h>

#include "extract/layout.h"
#include "extract/ocr.h"
#include "extract/prose.h"

enum { GRID = 64, DPI = 300, LARGEST_PICTURE = 36 * 1000 * 1000, LEAST_OUTLINES = 8 };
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

/* Whether images cover much of the page, and are not the backdrop of its text. */
static bool has_bare_images(const struct drawing *d)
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
        return false;
    for (size_t i = 0; i < ITEM_COUNT(struct glyph, d->glyphs); i++) {
        const struct glyph *g = &ITEMS(struct glyph, d->glyphs)[i];
        float x = fabsf(g->turns % 2 ? g->baseline : g->start);
        float y = fabsf(g->turns % 2 ? g->start : g->baseline);
        /* A watermark's letters are large, and count as ordinary ones. */
        if (covered[cell_of(y, d->height)][cell_of(x, d->width)])
            text_area += fminf(g->end - g->start, 12) * fminf(g->size, 12);
    }
    return text_area < least_text_share * share * d->width * d->height;
}

static enum cause read_picture(size_t index, const struct drawing *d, bool with_text,
                               struct reading *out)
{
    if (!ocr_is_on())
        return CAUSE_NEEDS_OCR;
    double dpi = fmin(DPI, 72 * sqrt(LARGEST_PICTURE / ((double)d->width * d->height)));
    PIX *grey = poppler_render(index, dpi, with_text);
    enum cause cause = grey ? ocr_read(grey, out) : CAUSE_DAMAGED;
    pixDestroy(&grey);
    return cause;
}

static enum cause read_pdf(size_t index, struct reading *out)
{
    SCOPED(drawing_free) struct drawing d = { 0 };
    if (!poppler_draw(index, &d))
        return CAUSE_DAMAGED;
    layout_write(&d, &out->text);
    size_t glyphs = ITEM_COUNT(struct glyph, d.glyphs);
    if (d.unmapped_glyphs * 2 > glyphs || prose_is_junk(buf_slice(&out->text))) {
        /* The judgement may be wrong, so the text stays unless OCR has better. */
        SCOPED(buf_free) struct buf layer = out->text;
        out->text = (struct buf){ 0 };
        enum cause cause = read_picture(index, &d, true, out);
        if (!out->by_ocr)
            buf_add(&out->text, buf_slice(&layer));
        return cause == CAUSE_NO_TEXT ? CAUSE_NONE : cause;
    }
    bool has_text = slice_trim(buf_slice(&out->text)).n;
    bool was_ocrd = has_text && d.hidden_glyphs * 2 > glyphs;
    bool has_curves = d.outlines >= LEAST_OUTLINES && d.outlines * 4 > glyphs;
    if (was_ocrd ||
        !(has_curves || has_bare_images(&d) || (!has_text && (d.images.n || d.has_shapes))))
        return CAUSE_NONE;
    enum cause cause = read_picture(index, &d, false, out);
    return cause == CAUSE_NO_TEXT && has_text ? CAUSE_NONE : cause;
}

const struct format pdf_format = { true, poppler_open, read_pdf, poppler_close };
