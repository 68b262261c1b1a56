/* Regular expressions that are written in the source, over bytes. Threads may share one. */
#pragma once

#include "base/bytes.h"

enum { PATTERN_GROUPS = 4 };

/* Static, with `source` set. ^ and $ match at every line. */
struct pattern {
    const char *source;
    void *_Atomic code;
};

/* Group 0 is the whole match. One that took no part is empty. */
struct match {
    struct slice group[PATTERN_GROUPS];
    size_t end;
};

/* Finds the next match from `m->end` on, so `m` starts as { 0 }. */
bool pattern_next(struct pattern *pattern, struct slice text, struct match *m);
/* The value of a group of digits; 0 if it is empty. */
size_t match_number(const struct match *m, int group);
bool pattern_is_in(struct pattern *pattern, struct slice text);
