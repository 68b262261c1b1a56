/* The reply to one question, for `run --json` and POST /api/run. The answer must be gone before the
 * report is made, so it has two halves. */
#pragma once

#include "session/session.h"

/* Starts as { 0 }. */
struct whole_answer {
    struct buf answer, reasoning;
    bool was_cut;
};

/* A listener's `text`. */
bool whole_answer_add(void *whole, bool is_reasoning, struct slice text, struct err *e);
void whole_answer_free(struct whole_answer *whole);
void reply_write_answer(const struct whole_answer *whole, struct session *session,
                        struct node half);
/* `failure` is NULL after a success. */
void reply_write_outcome(const char *failure, yyjson_val *report, struct node half);
