/* A file as a model sees it: UTF-8, LF after every line, no byte order mark, and secrets masked. */
#pragma once

#include "workspace/secrets.h"

bool view_is_binary(struct slice raw);
/* Appends the view. It has as many lines as the file. */
void view_add(struct secrets *secrets, struct slice raw, struct buf *out);
/* A bool for each line of `raw`, true where it holds a secret. For the caller to free. */
bool *view_secret_lines(struct secrets *secrets, struct slice raw);
/* Appends the file whose view is `edited`. Lines that did not change keep their bytes, and the
 * others take the file's own line ending and encoding. */
MUST bool view_merge(struct secrets *secrets, struct slice raw, struct slice edited,
                     struct buf *out, struct err *e);
/* Appends `text` with LF for each CRLF. */
void view_add_plain_endings(struct slice text, struct buf *out);
