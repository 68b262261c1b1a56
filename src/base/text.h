/* UTF-8. */
#pragma once

#include "base/bytes.h"

/* The length of the longest prefix that is valid UTF-8. */
size_t utf8_valid_prefix(struct slice s);
/* How many bytes at the end begin a character that more bytes could complete. */
size_t utf8_unfinished_tail(struct slice s);
/* Appends `s`, with U+FFFD for each byte that is not UTF-8. */
void utf8_add_repaired(struct buf *out, struct slice s);
/* Appends `s` with everything that could steer a terminal made visible. LF and tab stay. */
void text_add_inert(struct buf *out, struct slice s);
struct slice text_without_bom(struct slice s);
/* "1.5 GiB", "12 MiB", "80 bytes". */
struct size_text {
    char text[24];
};
struct size_text size_text(uint64_t bytes);
/* Removes the first character of `s`, which must not be empty. A stray byte gives U+FFFD. */
int32_t utf8_take(struct slice *s);
/* Han, kana, Thai, Lao, Khmer, Myanmar and Tibetan. */
bool is_written_without_spaces(int32_t code);
/* Whether they are the same but for letter case, and how accents are composed. */
bool text_is_like(struct slice a, struct slice b);
