/* The one form of text that every format ends in. */
#pragma once

#include "base/bytes.h"

/* Takes the first character off `*s`, which is not empty. A byte that is not UTF-8 gives -1. */
int32_t prose_take(struct slice *s);
void prose_put(struct buf *out, int32_t code);
/* Unless at the start of a line, or after a space. */
void prose_add_space(struct buf *out);
/* Appends `text` without the codes that mean something only in one font. */
void prose_add_known(struct buf *out, struct slice text);
/* Appends a printed line to its paragraph. Where the line before `wrapped`, a word that the break
 * had split is made whole again. */
void prose_add_line(struct buf *out, struct slice line, bool wrapped);
/* NFC and LF, without controls, invisible marks, ligatures, space at the end of a line, or more
 * than one blank line in a row. `out` starts empty. */
void prose_tidy(struct slice text, struct buf *out);
/* Whether this looks like the codes of a font that does not say which characters it has. */
bool prose_is_junk(struct slice text);
