/* From placed glyphs to lines and paragraphs. */
#pragma once

#include "extract/poppler.h"

/* Glyphs that were drawn one after another on a line, with no wide gap: a line of a column, or a
 * cell of a table. */
struct run {
    float start, end, baseline, size;
    int turns;
    size_t first, count; /* of the drawing's glyphs */
};

/* Appends the text of a run in the order in which it is read. It may reorder the run's glyphs. */
void run_write(const struct drawing *d, const struct run *run, bool page_is_rtl, struct buf *out);
/* Whether most of the letters are of scripts that are written from the right. */
bool glyphs_are_rtl(const struct glyph *glyphs, size_t count);
/* Appends the text of the page. */
void layout_write(const struct drawing *d, struct buf *out);
