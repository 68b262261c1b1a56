#include "workspace/lines.h"

#include <stdlib.h>

struct lines lines_of(struct slice text)
{
    struct buf starts = { 0 };
    for (struct slice rest = text, line; take_line(&rest, &line);) {
        size_t start = (size_t)(line.p - text.p);
        BUF_PUSH(&starts, start);
    }
    BUF_PUSH(&starts, text.n);
    return (struct lines){ text, BUF_COUNT(&starts, size_t) - 1, BUF_ITEMS(&starts, size_t) };
}

struct slice lines_between(const struct lines *lines, size_t from, size_t to)
{
    return slice_from((struct slice){ lines->text.p, lines->starts[to] }, lines->starts[from]);
}

struct slice lines_at(const struct lines *lines, size_t index)
{
    return lines_between(lines, index, index + 1);
}

void lines_free(struct lines *lines)
{
    free(lines->starts);
    *lines = (struct lines){ 0 };
}

size_t lines_count(struct slice text)
{
    size_t count = 0;
    for (struct slice line; take_line(&text, &line);)
        count++;
    return count;
}

size_t line_indent(struct slice line)
{
    size_t n = 0;
    while (n < line.n && (line.p[n] == ' ' || line.p[n] == '\t'))
        n++;
    return n;
}
