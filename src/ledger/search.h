/* Going through the records, without checking them. */
#pragma once

#include "ledger/records.h"

struct search {
    const char *type;    /* NULL for any */
    const char *subject; /* a session's or corpus's id, or a unique prefix of one; NULL for any */
    int64_t from_seq;
    /* `text` is the line that `record` was parsed from. */
    bool (*visit)(void *context, yyjson_val *record, struct slice text, struct err *e);
    void *context;
};

/* Visits the matches, oldest first. A subject that no record has, or several, is a set-up failure.
 */
MUST bool search_records(const struct records *records, const struct search *search, struct err *e);
/* Its two passes. The first gives a subject's whole id, in `id`, which starts as { 0 }. */
MUST bool search_subject(const struct records *records, const char *prefix, struct buf *id,
                         int64_t *first_seq, struct err *e);
MUST bool search_walk(const struct records *records, const struct search *search, struct err *e);
/* Sets `*seq` to that of the last record of this type and whole id that is no later than `up_to`,
 * or to 0. It looks back from there, so a near one is found at once. */
MUST bool search_last(const struct records *records, const char *type, const char *id,
                      int64_t up_to, int64_t *seq, struct err *e);
/* The id of the session, corpus, task or recording that a record is about, or "". */
const char *record_subject(yyjson_val *record);
/* A `visit` that appends the seq, as an int64_t, to the struct buf in `context`. */
bool record_collect(void *context, yyjson_val *record, struct slice text, struct err *e);
