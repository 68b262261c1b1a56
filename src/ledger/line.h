/* One line of the ledger: a record, and the hashes that chain it to the line before. */
#pragma once

#include "ledger/ledger.h"

enum { LEDGER_VERSION = 1, LINE_LIMIT = 16 << 20 };

/* What comes before the first record. */
extern const struct ledger_mark line_genesis;

/* The seq that a line starts with, or 0. Checks nothing else. */
int64_t line_seq(struct slice text);
/* Whether a line says that it has this type. Checks nothing else. */
bool line_is(struct slice text, const char *type);

/* Starts as { 0 }. Reading into it again reuses its memory. */
struct line {
    yyjson_val *root; /* valid until the next read */
    struct ledger_mark mark;
    struct buf pool, record, rebuilt;
};

/* Appends the line that follows `*last`, with its line feed, and moves `*last` on. */
MUST bool line_write(struct line *scratch, const char *type, struct node record,
                     struct ledger_mark *last, struct buf *out, struct err *e);
/* Sets `root` alone. */
MUST bool line_parse(struct line *line, struct slice text, struct err *e);
/* Also checks that `text` is, byte for byte, what line_write() makes of its record. Whether it
 * follows the line before is for line_follows(). Errors speak of the line as "it". */
MUST bool line_check(struct line *line, struct slice text, struct err *e);
/* The same, for a line that was looked up. Errors name the record. */
MUST bool line_check_found(struct line *line, struct slice text, struct err *e);
MUST bool line_follows(const struct line *line, const struct ledger_mark *last, struct err *e);
void line_free(struct line *line);
