/* A task's record. Each event goes to the ledger with its facts and a keyed hash of its text, and
 * then to the vault with the text. It is written before its effect. docs/formats-vault.md has the
 * format. */
#pragma once

#include "agent/task.h"

enum { JOURNAL_FORMAT = 1 };

struct event {
    const char *name;
    struct node facts;   /* no content */
    struct node content; /* for the vault alone */
};

struct event event_new(const char *name);
void event_free(struct event *event);
/* Puts `text` in the content, masked, and its keyed hash in the facts. */
void event_put_private(struct task *t, struct event *event, const char *key, struct slice text);
/* `format` gives the line that people read. */
MUST PRINTF(4, 5) bool journal_add(struct task *t, struct event *event, struct err *e,
                                   const char *format, ...);
MUST bool journal_add_call(struct task *t, const struct completion *plan,
                           const struct completed *call, struct err *e);

bool event_is(yyjson_val *stored, const char *name);
/* Opens a task by id or prefix, and gives its label and its events as one array. */
MUST bool journal_read(struct vault *vault, const char *prefix, struct object *object,
                       yyjson_doc **out, struct err *e);
/* Fills `out` with the reply to GET /api/agent/tasks/ID. */
void journal_write_audit(const struct object *object, yyjson_val *journal, struct node out);
