/* What is needed of Poppler. Places are in points, from the top left of the page as it is shown. */
#pragma once

#include "extract/format.h"

struct box {
    float left, top, right, bottom;
};

/* In a frame that is turned so that its writing runs to the right. */
struct glyph {
    float start, end, baseline, size;
    int turns; /* quarters, clockwise */
    uint32_t text_at, text_size;
    int32_t code; /* the first of its characters */
};

struct field_value {
    struct box box;
    uint32_t text_at, text_size;
    bool is_tick;
};

/* All that a page draws, in the order in which it does. */
struct drawing {
    float width, height;
    struct buf text;   /* UTF-8, of the glyphs and the fields */
    struct buf glyphs; /* struct glyph */
    struct buf fields; /* struct field_value: what was filled into a form */
    struct buf images; /* struct box */
    size_t hidden_glyphs, unmapped_glyphs;
    size_t outlines; /* small, filled and curved, like letters */
    bool has_shapes;
};

/* For those arrays. */
#define ITEMS(type, array) ((type *)(array).p)
#define ITEM_COUNT(type, array) ((array).n / sizeof(type))
#define ITEM_ADD(array, item) buf_add(&(array), slice_at(&(item), sizeof(item)))

static inline struct slice slice_at(const void *start, size_t size)
{
    struct slice s = { (const uint8_t *)start, size };
    return s;
}

enum fault poppler_open(struct slice bytes, size_t *pages);
void poppler_close(void);
/* False if the page is damaged. */
bool poppler_draw(size_t index, struct drawing *out);
/* 8 bits to a pixel, or NULL. */
struct Pix *poppler_render(size_t index, double dpi, bool with_text);
