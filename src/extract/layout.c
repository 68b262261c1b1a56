/* Most programs draw text in the order in which it is read: a column at a time, and a table row by
 * row. So that order is kept, but for tables that were drawn by column, columns that were drawn by
 * row, and the values of forms. Distances are in units of the font's size. */
#include "extract/layout.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "extract/prose.h"

static const float widest_space = 1.2F, widest_cell = 14, line_tolerance = 0.55F;
enum { LEAST_ROWS = 3, LEAST_COLUMN_LINES = 5, MOST_REARRANGED = 5000 };

struct piece {
    struct run run;
    size_t line; /* pieces are written by line, and within one by place */
    float order; /* of its line */
};

struct page_layout {
    const struct drawing *drawing;
    struct piece *pieces;
    size_t count,
        *labels; /* for each field, the first glyph of the run that it is written beside */
    bool rtl;
};

static bool is_level(const struct run *a, const struct run *b)
{
    return a->turns == b->turns &&
           fabsf(a->baseline - b->baseline) < line_tolerance * fmaxf(a->size, b->size);
}

/* Negative where they overlap. */
static float gap(const struct run *a, const struct run *b)
{
    return fmaxf(a->start - b->end, b->start - a->end);
}

static bool is_wide(const struct run *run)
{
    return run->end - run->start > widest_cell * run->size;
}

static void extend(struct run *run, const struct run *by)
{
    run->start = fminf(run->start, by->start);
    run->end = fmaxf(run->end, by->end);
    if (by->size > run->size) {
        run->size = by->size;
        run->baseline = by->baseline;
    }
}

static void find_runs(const struct drawing *d, struct buf *pieces)
{
    struct piece piece = { 0 };
    struct run last = { 0 };
    for (size_t i = 0; i < ITEM_COUNT(struct glyph, d->glyphs); i++) {
        const struct glyph *g = &ITEMS(struct glyph, d->glyphs)[i];
        struct run next = { g->start, g->end, g->baseline, g->size, g->turns, i, 1 };
        bool mark = g->end - g->start < 0.01F * g->size && gap(&piece.run, &next) < g->size &&
                    fabsf(g->baseline - piece.run.baseline) < 1.5F * g->size;
        /* Lines of a scan may slope, so the glyph before counts too. */
        bool level = piece.run.count && (mark || is_level(&piece.run, &next) ||
                                         (is_level(&last, &next) && next.start >= last.start));
        last = mark ? last : next;
        if (level && gap(&piece.run, &next) < widest_space * fmaxf(g->size, piece.run.size)) {
            extend(&piece.run, &next);
            piece.run.count++;
            continue;
        }
        if (piece.run.count)
            ITEM_ADD(*pieces, piece);
        piece.run = next;
        piece.line += !level;
        piece.order = (float)piece.line;
    }
    if (piece.run.count)
        ITEM_ADD(*pieces, piece);
}

static bool starts_in_lower_case(const struct page_layout *p, const struct run *run)
{
    int32_t code = ITEMS(struct glyph, p->drawing->glyphs)[run->first].code;
    return utf8proc_category(code) == UTF8PROC_CATEGORY_LL;
}

/* The last piece before `limit` that is beside piece `i`, or NULL. */
static const struct piece *beside(const struct page_layout *p, size_t i, size_t limit)
{
    while (limit--)
        if (is_level(&p->pieces[limit].run, &p->pieces[i].run))
            return gap(&p->pieces[limit].run, &p->pieces[i].run) > 0 ? &p->pieces[limit] : NULL;
    return NULL;
}

/* Where the drawing goes back up, and sets short lines beside earlier ones, they are further cells
 * of those rows: unless they read like one cell that wraps, or head a column of prose. */
static void join_columns_of_cells(struct page_layout *p)
{
    for (size_t first = 1, end; first<p->count; first = end> first ? end : first + 1) {
        const struct run *before = &p->pieces[first - 1].run;
        size_t lower_case = 0;
        end = first;
        if (p->pieces[first].run.baseline > before->baseline - before->size)
            continue;
        for (; end < p->count && !is_wide(&p->pieces[end].run) && beside(p, end, first) &&
               (end == first || p->pieces[end].run.baseline > p->pieces[end - 1].run.baseline);
             end++)
            lower_case += starts_in_lower_case(p, &p->pieces[end].run);
        if (end - first < LEAST_ROWS || lower_case * 2 >= end - first)
            continue;
        const struct run *after = end < p->count ? &p->pieces[end].run : NULL;
        if (after && after->baseline > p->pieces[end - 1].run.baseline &&
            after->baseline <= before->baseline)
            continue;
        for (size_t i = first; i < end; i++) {
            const struct piece *row = beside(p, i, first);
            p->pieces[i].line = row->line;
            p->pieces[i].order = row->order;
        }
    }
}

/* Where line after line has wide pieces under one another, and their sentences run on downward,
 * they are columns of prose. */
static void part_columns_of_prose(struct page_layout *p)
{
    for (size_t first = 0, end; first < p->count; first = end) {
        size_t columns = 1, lower_case = 0, wide = 0;
        while (first + columns < p->count &&
               p->pieces[first + columns].line == p->pieces[first].line)
            columns++;
        for (end = first + columns; columns > 1 && end < p->count; end++) {
            const struct piece *piece = &p->pieces[end], *above = piece - columns;
            if (piece->line != above->line + 1 ||
                fabsf(piece->run.start - above->run.start) > 2 * piece->run.size)
                break;
            wide += is_wide(&piece->run);
            lower_case += starts_in_lower_case(p, &piece->run);
        }
        size_t n = end - first;
        if (n < LEAST_COLUMN_LINES * columns || wide * 3 < n * 2 || lower_case * 2 < n) {
            end = first + columns;
            continue;
        }
        for (size_t i = first + 1; i < end; i++)
            p->pieces[i].order =
                p->pieces[first].order + (float)((i - first) % columns) / (float)columns;
    }
}

static int by_line(const void *a, const void *b, void *layout)
{
    const struct piece *p = a, *q = b;
    if (p->order != q->order)
        return p->order < q->order ? -1 : 1;
    if (p->line != q->line)
        return p->line < q->line ? -1 : 1;
    int by_place = (p->run.start > q->run.start) - (p->run.start < q->run.start);
    return ((const struct page_layout *)layout)->rtl ? -by_place : by_place;
}

/* A value's label is to its left or just above it, and a tick's is on either side. */
static size_t find_label(const struct page_layout *p, const struct field_value *field)
{
    size_t label = SIZE_MAX;
    float least = INFINITY;
    const struct box *b = &field->box;
    for (const struct piece *piece = p->pieces; piece < p->pieces + p->count; piece++) {
        const struct run *run = &piece->run;
        float across = fmaxf(0, fmaxf(run->start - b->right, b->left - run->end));
        float above = b->top - (run->baseline - run->size / 2),
              below = run->baseline - run->size / 2 - b->bottom;
        bool behind = p->rtl ? run->end < b->left : run->start > b->right - run->size;
        float distance = above > 0   ? above + 8 * across + (field->is_tick ? 20.F : 0)
                         : below > 0 ? 8 * (below + across) + 40
                         : behind == field->is_tick ? across / 4
                                                    : 4 * across + 20;
        if (!run->turns && distance < least) {
            least = distance;
            label = run->first;
        }
    }
    return label;
}

static bool share_a_row(const struct field_value *a, const struct field_value *b)
{
    return fabsf(a->box.top - b->box.top) < (a->box.bottom - a->box.top) / 2;
}

/* Values under one another with one label are a column of a table. Their rows are kept whole. */
static void find_labels(const struct page_layout *p)
{
    const struct field_value *fields = ITEMS(struct field_value, p->drawing->fields);
    size_t count = ITEM_COUNT(struct field_value, p->drawing->fields);
    for (size_t i = 0; i < count; i++)
        p->labels[i] = find_label(p, &fields[i]);
    for (size_t i = 0; i < count && count <= MOST_REARRANGED; i++) {
        bool in_table = false;
        for (size_t j = 0; j < count && !fields[i].is_tick; j++)
            in_table |= p->labels[j] == p->labels[i] && !fields[j].is_tick &&
                        !share_a_row(&fields[i], &fields[j]);
        for (size_t j = 0; j < count && in_table; j++)
            if (!fields[j].is_tick && share_a_row(&fields[i], &fields[j]))
                p->labels[j] = p->labels[i];
    }
}

static void write_fields(const struct page_layout *p, size_t label, bool ticks, struct buf *out)
{
    const struct drawing *d = p->drawing;
    const struct field_value *last = NULL;
    for (size_t i = 0; i < ITEM_COUNT(struct field_value, d->fields); i++) {
        const struct field_value *field = &ITEMS(struct field_value, d->fields)[i];
        if (p->labels[i] != label || field->is_tick != ticks)
            continue;
        buf_add_text(out, last && !share_a_row(last, field) ? "\n" : " ");
        buf_add(out, slice_at(d->text.p + field->text_at, field->text_size));
        prose_add_space(out);
        last = field;
    }
}

/* `pitch` is the distance between the two lines before, or 0. */
static bool starts_paragraph(const struct run *above, const struct run *line, float pitch)
{
    float size = fmaxf(above->size, line->size), step = line->baseline - above->baseline;
    if (line->turns != above->turns || fabsf(above->size - line->size) > 0.15F * size)
        return true;
    if (step < 0) /* the next column, or the next cell */
        return !is_wide(above);
    bool indented = line->start > above->start + 0.8F * size && above->end < line->end - 2 * size;
    return indented ||
           step > (pitch > 0.9F * size ? fminf(1.25F * pitch, 2.6F * size) : 1.9F * size);
}

static void write_lines(const struct page_layout *p, struct buf *out)
{
    SCOPED(buf_free) struct buf text = { 0 };
    struct run above = { 0 };
    bool above_is_row = false;
    float pitch = 0;
    for (const struct piece *piece = p->pieces, *end = piece + p->count; piece < end;) {
        const struct piece *first = piece;
        struct run line = first->run;
        for (; piece < end && piece->line == first->line && piece->order == first->order; piece++) {
            extend(&line, &piece->run);
            prose_add_space(&text);
            write_fields(p, piece->run.first, true, &text);
            run_write(p->drawing, &piece->run, p->rtl, &text);
            write_fields(p, piece->run.first, false, &text);
        }
        if (slice_trim(buf_slice(&text)).n) {
            bool fresh = starts_paragraph(&above, &line, pitch), is_row = piece - first > 1;
            if (fresh && out->n)
                buf_add_text(out, "\n\n");
            prose_add_line(out, buf_slice(&text),
                           !(above_is_row && is_row) &&
                               (is_wide(&above) || (out->n && out->p[out->n - 1] == '-')));
            pitch = fresh ? 0 : line.baseline - above.baseline;
            above = line;
            above_is_row = is_row;
        }
        buf_truncate(&text, 0);
    }
}

void layout_write(const struct drawing *d, struct buf *out)
{
    SCOPED(buf_free) struct buf pieces = { 0 };
    buf_room(&pieces, 0);
    find_runs(d, &pieces);
    size_t fields = ITEM_COUNT(struct field_value, d->fields);
    SCOPED(free_scoped) size_t *labels = must_have(calloc(fields + 1, sizeof *labels));
    struct page_layout p = { d, ITEMS(struct piece, pieces), ITEM_COUNT(struct piece, pieces),
                             labels,
                             d->glyphs.n && glyphs_are_rtl(ITEMS(struct glyph, d->glyphs),
                                                           ITEM_COUNT(struct glyph, d->glyphs)) };
    if (p.count <= MOST_REARRANGED) {
        part_columns_of_prose(&p);
        join_columns_of_cells(&p);
    }
    qsort_r(p.pieces, p.count, sizeof *p.pieces, by_line, &p);
    find_labels(&p);
    write_lines(&p, out);
    write_fields(&p, SIZE_MAX, false, out); /* on a page without text */
}
