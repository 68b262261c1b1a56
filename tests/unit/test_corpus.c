/* The limits of a corpus that are too large to reach through the program. */
#include "corpus/contents.h"
#include "corpus/gather.h"
#include "unit.h"

static void too_many_chunks(void **state)
{
    (void)state;
    struct file files[] = { { .head.chunk_count = MOST_CHUNKS }, { .head.chunk_count = 1 } };
    struct contents contents = { 0 };
    struct err e;
    assert_false(contents_build(&(struct making){ 0 }, files, COUNT(files), &contents, &e));
    assert_string_equal(e.text, "a corpus holds at most 16777216 chunks");
}

static void too_many_files(void **state)
{
    (void)state;
    SCOPED(candidates_free) struct buf candidates = { 0 };
    const struct candidate other = { 0 };
    struct err e;
    for (size_t i = 1; i < MOST_FILES; i++)
        BUF_PUSH(&candidates, other);
    assert_true(gather("/dev/null", "/", &candidates, &e));
    assert_false(gather("/dev/null", "/", &candidates, &e));
    assert_string_equal(e.text, "there are more files than the limit of 1000000");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(too_many_chunks),
                                        cmocka_unit_test(too_many_files) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
