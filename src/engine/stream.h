/* Turns the bytes that a model emits into pieces that can be shown: whole characters, nothing of a
 * stop string, and reasoning kept apart from the answer. However the bytes are cut up, the pieces
 * add up to the same text. */
#pragma once

#include "base/bytes.h"

enum { MOST_STOPS = 17 };

/* Set `stops` and leave the rest as { 0 }. */
struct stream {
    struct slice stops[MOST_STOPS]; /* an empty one is unused */
    struct buf reasoning, answer;   /* what can be shown so far */
    bool stopped;

    struct buf held;
    enum { STREAM_OPENING, STREAM_REASONING, STREAM_AFTER_REASONING, STREAM_ANSWER } part;
    const char *closing_tag;
};

void stream_add(struct stream *stream, struct slice bytes);
/* Releases what was held back in case more came. */
void stream_finish(struct stream *stream);
/* Whether a control token with this text opens or closes reasoning, and so must be added. */
bool stream_is_tag(struct slice text);
void stream_free(struct stream *stream);
