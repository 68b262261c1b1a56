/* The turns that the model still sees, in memory. */
#pragma once

#include "base/json.h"
#include "context/context.h"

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
/* A buf as an array of struct block, and as a JSON array of {role, content}. */
void blocks_add(struct buf *blocks, const char *role, struct slice text);
void blocks_write(const struct buf *blocks, struct node messages);
/* A struct block for each message, ending with the new prompt. The texts are borrowed. */
struct buf transcript_blocks(const struct transcript *transcript, struct slice prompt);
/* Appends the turns from number `first` on, for people to read. */
void transcript_add_text(const struct transcript *transcript, size_t first, struct buf *out);
void transcript_free(struct transcript *transcript);
