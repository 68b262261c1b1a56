#include "engine/stream.h"

#include "base/text.h"

static const struct {
    const char *opening, *closing;
} tags[] = {
    { "<think>", "</think>" },
    { "[THINK]", "[/THINK]" },
    { "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>" },
};

bool stream_is_tag(struct slice text)
{
    for (size_t i = 0; i < COUNT(tags); i++) {
        struct slice opening = slice_of(tags[i].opening), closing = slice_of(tags[i].closing);
        if (slice_find(opening, text) < opening.n || slice_find(closing, text) < closing.n)
            return true;
    }
    return false;
}

/* Moves to `out` all that is held before the first of `ends`. An end that may be starting holds
 * back what follows it, even a shorter, complete one. Says whether an end was reached, and removes
 * it. */
static bool release(struct stream *s, const struct slice *ends, size_t count, bool last,
                    struct buf *out)
{
    struct slice held = buf_slice(&s->held);
    size_t at = 0, reached = 0;
    for (bool possible = false; at < held.n; at++) {
        struct slice rest = slice_from(held, at);
        for (size_t i = 0; i < count && !reached; i++) {
            reached = slice_starts(rest, ends[i]) ? ends[i].n : 0;
            possible |= !last && slice_starts(ends[i], rest);
        }
        if (reached || possible)
            break;
    }
    if (!reached && !last)
        at -= utf8_unfinished_tail((struct slice){ held.p, at });
    utf8_add_repaired(out, (struct slice){ held.p, at });
    buf_drop_front(&s->held, at + reached);
    return reached;
}

/* Reasoning counts only at the very start. */
static void look_for_opening(struct stream *s, bool last)
{
    struct slice held = buf_slice(&s->held), text = slice_trim(held);
    text = slice_from(held, text.n ? (size_t)(text.p - held.p) : held.n);
    bool possible = false;
    for (size_t i = 0; i < COUNT(tags); i++) {
        struct slice opening = slice_of(tags[i].opening);
        possible |= !last && slice_starts(opening, text);
        if (slice_starts(text, opening)) {
            buf_drop_front(&s->held, held.n - text.n + opening.n);
            s->closing_tag = tags[i].closing;
            s->part = STREAM_REASONING;
            return;
        }
    }
    s->part = possible ? STREAM_OPENING : STREAM_ANSWER;
}

static void advance(struct stream *s, bool last)
{
    if (s->part == STREAM_OPENING)
        look_for_opening(s, last);
    if (s->part == STREAM_REASONING) {
        struct slice closing = slice_of(s->closing_tag);
        if (release(s, &closing, 1, last, &s->reasoning))
            s->part = STREAM_AFTER_REASONING;
    }
    while (s->part == STREAM_AFTER_REASONING && s->held.n) {
        if (s->held.p[0] == '\n')
            buf_drop_front(&s->held, 1);
        else
            s->part = STREAM_ANSWER;
    }
    if (s->part == STREAM_ANSWER && !s->stopped)
        s->stopped = release(s, s->stops, MOST_STOPS, last, &s->answer);
}

void stream_add(struct stream *stream, struct slice bytes)
{
    buf_add(&stream->held, bytes);
    advance(stream, false);
}

void stream_finish(struct stream *stream)
{
    advance(stream, true);
}

void stream_free(struct stream *stream)
{
    buf_free(&stream->reasoning);
    buf_free(&stream->answer);
    buf_free(&stream->held);
    *stream = (struct stream){ 0 };
}
