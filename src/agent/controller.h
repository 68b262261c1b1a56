/* The one way from a proposal to an effect: record, check against the policy, ask, do, record. */
#pragma once

#include "agent/task.h"

enum proposer {
    BY_MODEL,
    BY_TRY,        /* the model's too, but the edit is dropped unless the checks like it */
    BY_CONTROLLER, /* reading on the model's behalf */
};

/* Starts as { 0 }. */
struct result {
    bool ok;
    struct buf text; /* for the model, so masked */
};

/* A refusal or a failed action is a result. This fails only when the task must stop. */
MUST bool controller_do(struct task *t, const struct action *action, enum proposer by,
                        struct result *out, struct err *e);
/* The same for one in the controller's form, which is freed. */
MUST bool controller_do_new(struct task *t, struct node action, enum proposer by,
                            struct result *out, struct err *e);
/* Records a reply that was no action. */
MUST bool controller_reject(struct task *t, const char *why, struct err *e);
/* Whether the policy lets this be done with no question. */
bool controller_allows(const struct task *t, enum action_type type);
void result_free(struct result *result);
