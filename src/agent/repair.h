/* Making a failing check pass, one function and one try at a time. */
#pragma once

#include "agent/tries.h"

/* Starts as { 0 }. */
struct repair {
    bool is_aimed;
    size_t generation; /* that the rest is about */
    struct clues clues;
    struct buf suspects;
    struct buf targets;
    struct buf tried;     /* a struct hash for each */
    struct buf unsettled; /* the generations whose checks fell silent */
    bool knows_pace;      /* a check has been given all its time */
};

/* Gives the likeliest function a round of tries, from the best generation. `*was_possible` is false
 * if no function is suspected. */
MUST bool repair_round(struct task *t, struct repair *r, bool *was_possible, struct err *e);
/* Gives the first few tries that fell silent all their time: tests that pass may run far longer
 * than those that stop at a failure. */
MUST bool repair_settle(struct task *t, struct repair *r, struct err *e);
void repair_free(struct repair *r);
