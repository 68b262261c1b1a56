/* A deletion receipt is a bundle of a `deletion` record, with a page for people to print. */
#pragma once

#include "ledger/bundle.h"

/* Appends a page for each deletion among `records`, as bundle_verify() listed them. */
void receipt_add_pages(struct node records, const struct findings *findings, struct buf *out);
/* Checks a bundle, and appends the pages of its deletions. */
MUST bool receipt_check(struct node bundle, struct buf *page, struct err *e);
/* Checks a bundle and writes it to `path`. If it has deletions, their pages go to `page` and to a
 * file beside it, named *.txt. */
MUST bool receipt_save(struct node bundle, const char *path, struct buf *page, struct err *e);
/* The same for a new bundle of one record. */
MUST bool receipt_write(struct ledger *ledger, int64_t seq, const char *path, struct buf *page,
                        struct err *e);
/* In the state folder. For the caller to free. */
char *receipt_usual_path(const char *state, const char *id);
