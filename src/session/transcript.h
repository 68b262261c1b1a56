/* The turns that the model still sees, in memory. */
#pragma once

#include "base/json.h"

struct turn {
    struct buf prompt, answer;
};

/* Starts as { 0 }. */
struct transcript {
    struct buf system;
    struct turn *turns;
    size_t count;
};

void transcript_add(struct transcript *transcript, struct slice prompt, struct slice answer);
void transcript_drop_oldest(struct transcript *transcript, size_t count);
/* Adds {role, content} objects to `messages`, ending with the new prompt. */
void transcript_write(const struct transcript *transcript, struct slice prompt,
                      struct node messages);
void transcript_free(struct transcript *transcript);
