/* Canonical JSON: compact, keys in byte order, integers only, and as few escapes as can be. */
#pragma once

#include "base/json.h"

enum { CANONICAL_DEPTH = 32 };

/* Puts the keys of every object in order. */
void canonical_sort(yyjson_mut_val *value);
/* Negative, zero or positive, as with strcmp(). */
int canonical_compare(struct slice a, struct slice b);
/* Appends the text. Fails on a fraction, on keys out of order or repeated, and on deep nesting. */
MUST bool canonical_write(yyjson_val *value, struct buf *out, struct err *e);
/* Appends `,"key":value`. The key must come after `*previous`, which starts as { 0 }. */
MUST bool canonical_write_member(yyjson_val *key, struct slice *previous, struct buf *out,
                                 struct err *e);
/* With U+FFFD for bytes that are not UTF-8. */
void canonical_write_text(struct slice text, struct buf *out);
void canonical_write_int(int64_t value, struct buf *out);
