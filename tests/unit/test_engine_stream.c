#include "unit.h"

#include "base/text.h"
#include "engine/stream.h"

static const char *const alphabet[] = { "a",        "b",    "ab",       "\n",   " ",
                                        "é",        "🦉", "\xf0\x9f", "\xff", "<think>",
                                        "</think>", "<",    "</th" };

static struct stream feed(struct slice text, size_t most_at_once)
{
    struct stream stream = { .stops = { slice_of("abab"), slice_of("ba\n"), slice_of("é🦉") } };
    while (text.n && !stream.stopped) {
        size_t n = most_at_once ? 1 + random_below(most_at_once) : text.n;
        stream_add(&stream, (struct slice){ text.p, n < text.n ? n : text.n });
        text = slice_from(text, n);
        assert_int_equal(utf8_valid_prefix(buf_slice(&stream.answer)), stream.answer.n);
        assert_int_equal(utf8_valid_prefix(buf_slice(&stream.reasoning)), stream.reasoning.n);
    }
    stream_finish(&stream);
    return stream;
}

static void streamed_equals_whole(void **state)
{
    (void)state;
    size_t stopped = 0, reasoned = 0;
    srand48(1);
    for (int round = 0; round < 20000; round++) {
        SCOPED(buf_free) struct buf text = { 0 };
        for (size_t n = random_below(21); n; n--)
            buf_add_text(&text, alphabet[random_below(COUNT(alphabet))]);
        SCOPED(stream_free)
        struct stream whole = feed(buf_slice(&text), 0), cut = feed(buf_slice(&text), 3);
        assert_string_equal(buf_text(&whole.answer), buf_text(&cut.answer));
        assert_string_equal(buf_text(&whole.reasoning), buf_text(&cut.reasoning));
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(slice_find(buf_slice(&cut.answer), cut.stops[i]), cut.answer.n);
        stopped += cut.stopped;
        reasoned += cut.reasoning.n > 0;
    }
    assert_true(stopped > 500 && reasoned > 500);
}

static void reasoning_counts_only_at_the_start(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "\n<think>why</think>\n\n  so", "why", "  so" },
        { "  use <think> tags", "", "  use <think> tags" },
        { "<think>never closed", "never closed", "" },
        { "<thin", "", "<thin" },
        { "[THINK]abab[/THINK]xabab", "abab", "x" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(stream_free) struct stream stream = feed(slice_of(cases[i][0]), 1);
        assert_string_equal(buf_text(&stream.reasoning), cases[i][1]);
        assert_string_equal(buf_text(&stream.answer), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(streamed_equals_whole),
                                        cmocka_unit_test(reasoning_counts_only_at_the_start) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
