/* Finding what a model quoted: leniently, but in one place only. */
#pragma once

#include "base/bytes.h"

/* Replaces `old` in `text`. If it is not there exactly, whole lines that differ only in white space
 * will do, and `new` is indented to suit. */
MUST bool replace_once(struct buf *text, struct slice old, struct slice new, struct err *e);
/* The same for whole lines only. Of several places, the one at line `*hint`, from 0, is taken.
 * `*hint` becomes the line that was. */
MUST bool replace_lines(struct buf *text, struct slice old, struct slice new, size_t *hint,
                        struct err *e);
/* Fails if `new` stands for some of `old` with a remark such as "... rest unchanged". */
MUST bool replace_check_whole(struct slice old, struct slice new, struct err *e);
