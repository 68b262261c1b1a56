/* Where to look: what the task and a failure say about the project. */
#pragma once

#include "agent/task.h"

/* Starts as { 0 }. */
struct clues {
    struct buf evidence; /* the failure, and the lines of the project that it points at */
    struct buf frames;   /* a struct frame for each of those */
    struct buf likely;   /* a const char * for each likely file, the likeliest first */
};

struct frame {
    const char *path;
    size_t line; /* from 0 */
};

/* Paths are borrowed from the workspace. Nothing is read unless the policy allows reading. */
void clues_find(struct task *t, struct slice failure, struct clues *out);
void clues_free(struct clues *clues);
/* Whether the task is to make something, rather than to mend what is there. */
bool clues_ask_for_more(const struct task *t);
bool is_name_letter(uint8_t c);
/* Whether `word` is in `text`, and not as part of a longer name. */
bool text_has_word(struct slice text, struct slice word);
