/* Prompts, from a pipe or a terminal. None is kept in a file, or in memory once freed. */
#pragma once

#include "base/bytes.h"

/* Starts as { 0 }. */
struct input {
    /* May be NULL. Called each second of a wait; a failure ends the wait. */
    bool (*idle)(void *context, struct err *e);
    void *context;

    struct editline *editor;
    struct history *history;
    struct buf unread; /* when there is no editor */
    bool ended;
};

/* Appends all of standard input, without a byte-order mark and with LF for CRLF. */
MUST bool input_read_all(struct buf *out, struct err *e);
/* Replaces `out` with the next message: a line, a paste, or the lines between two of """. At the
 * end of input it leaves `out` empty. A caught signal interrupts it. */
MUST bool input_read_message(struct input *input, struct buf *out, struct err *e);
/* Moves an argument to the end of `out`, so that ps stops showing it. */
void input_take_argument(const char *argument, struct buf *out);
/* Asks on the terminal, and gives the letter that was typed, in lower case, or 0. */
int input_choose(const char *question);
/* Asks on the terminal. False without one. */
bool input_confirm(const char *question);
void input_free(struct input *input);
