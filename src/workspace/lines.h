/* A text as an array of its lines, each with its line feed if it has one. They are borrowed. */
#pragma once

#include "base/bytes.h"

struct lines {
    struct slice text;
    size_t count;
    size_t *starts; /* count + 1 of them */
};

struct lines lines_of(struct slice text);
/* The lines from `from` up to, but without, `to`. */
struct slice lines_between(const struct lines *lines, size_t from, size_t to);
struct slice lines_at(const struct lines *lines, size_t index);
void lines_free(struct lines *lines);
size_t lines_count(struct slice text);
/* How many spaces and tabs `line` starts with. */
size_t line_indent(struct slice line);
