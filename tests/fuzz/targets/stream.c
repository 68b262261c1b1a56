/* The bytes that a model emits. */
#include "engine/stream.h"

#include "base/text.h"
#include "fuzz.h"

static void set_stops(const struct input *in, struct stream *stream)
{
    for (size_t i = 0; i < MOST_STOPS; i++) /* They come out of JSON, so they are UTF-8. */
        stream->stops[i] = (struct slice){ in->part[i + 1].p, utf8_valid_prefix(in->part[i + 1]) };
}

/* The bytes, and stop strings. However the bytes are cut up, the same text is shown. */
static void pieces(const struct input *in, struct err *e)
{
    (void)e;
    SCOPED(stream_free) struct stream whole = { 0 }, cut = { 0 };
    set_stops(in, &whole);
    set_stops(in, &cut);
    stream_add(&whole, in->part[0]);
    stream_finish(&whole);
    for (struct slice rest = in->part[0]; rest.n && !cut.stopped;)
        stream_add(&cut, fuzz_take_piece(&rest, 6));
    stream_finish(&cut);
    HOLDS(slice_equal(buf_slice(&whole.answer), buf_slice(&cut.answer)));
    HOLDS(slice_equal(buf_slice(&whole.reasoning), buf_slice(&cut.reasoning)));
    HOLDS(utf8_valid_prefix(buf_slice(&cut.answer)) == cut.answer.n);
    HOLDS(utf8_valid_prefix(buf_slice(&cut.reasoning)) == cut.reasoning.n);
}

/* What reaches a terminal has no control character but LF and tab. */
static void shown(const struct input *in, struct err *e)
{
    (void)e;
    SCOPED(buf_free) struct buf text = { 0 };
    text_add_inert(&text, in->part[0]);
    HOLDS(utf8_valid_prefix(buf_slice(&text)) == text.n);
    for (struct slice rest = buf_slice(&text); rest.n;) {
        int32_t code = utf8_take(&rest);
        HOLDS(code == '\n' || code == '\t' || (code >= ' ' && code <= '~') || code >= 0xa0);
    }
}

fuzz_case *const fuzz_cases[] = { pieces, shown, NULL };
