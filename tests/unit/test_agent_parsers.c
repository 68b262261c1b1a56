/* What a model writes, mangled at random. */
#include "unit.h"

#include "agent/reply.h"
#include "workspace/patch.h"
#include "workspace/replace.h"

enum { ROUNDS = 20000 };

static const char *const samples[] = {
    "{\"type\": \"read_file\", \"path\": \"a\", \"start_line\": 1, \"end_line\": 2}",
    "```json\n{\"type\": \"replace_text\", \"path\": \"a\", \"old\": \"b\", \"new\": \"\"}\n```",
    "read `a b.py` 10-20\n",
    "write a.py\n```python\none\n```\n",
    "edit a\n<<<<<<< SEARCH\none\n=======\n1\n>>>>>>> REPLACE\n",
    "edit a\n<<<<<<< SEARCH\none\n=======\n>>>>>>> REPLACE\n<<<<<<< SEARCH\ntwo\n=======\n2\n"
    ">>>>>>> REPLACE\n",
    "Done: all\nof it",
    "--- a/a\t2020\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\\ No newline at end of file\n",
    "diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nnew file mode 100755\n--- /dev/null\n"
    "+++ \"b/\\303\\251\"\n@@ -0,0 +1 @@\n+x\n",
};

/* In a block of its exact size, so that the sanitizers see a read past its end. */
static struct slice mangled(void)
{
    SCOPED(buf_free) struct buf text = { 0 };
    struct slice sample = slice_of(samples[random_below(COUNT(samples))]);
    for (size_t at = 0, n; at < sample.n; at += n) {
        struct slice other = slice_of(samples[random_below(COUNT(samples))]);
        struct slice part =
            random_below(12) ? slice_from(sample, at) : slice_from(other, random_below(other.n));
        n = 1 + random_below(20);
        part.n = part.n < n ? part.n : n;
        buf_add(&text, part);
    }
    if (!text.n)
        abort();
    if (!random_below(4))
        text.p[random_below(text.n)] = (uint8_t)random_below(256);
    size_t n = random_below(4) ? text.n : 1 + random_below(text.n);
    return (struct slice){ memcpy(must_have(malloc(n ? n : 1)), text.p, n), n };
}

static void a_reply_is_a_whole_action_or_an_error(void **state)
{
    (void)state;
    size_t taken = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED(action_free) struct action action = { 0 }, again = { 0 };
        struct slice text = mangled();
        struct err e = { 0 };
        reply_is_whole(text);
        if (round % 3 ? reply_parse(text, round % 3 == 1, &action, &e)
                      : action_parse(text, &action, &e)) {
            SCOPED(node_free) struct node copy = node_copy_of(yyjson_doc_get_root(action.doc));
            assert_true(action_read(copy, &again, &e) && again.type == action.type);
            assert_true(!action_edits(&action) || action.patch || action.path);
            assert_true(action.type != ACTION_REPLACE_TEXT || (action.old && action.new));
            taken++;
        } else {
            assert_true(*e.text);
        }
        free((void *)text.p);
    }
    assert_in_range(taken, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static void a_patch_applies_or_is_an_error(void **state)
{
    (void)state;
    size_t applied = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED(file_patch_free) struct file_patch file = { 0 };
        SCOPED(buf_free) struct buf text = { 0 };
        struct slice whole = mangled(), rest = whole;
        struct err e = { 0 };
        bool found = true, is_sound = true;
        buf_add_text(&text, "one\ntwo\nkept\n");
        while (found && is_sound) {
            size_t before = rest.n;
            is_sound = patch_take_file(&rest, &file, &found, &e) &&
                       (!found || patch_apply(&file, &text, &e));
            assert_true(is_sound ? !found || rest.n < before : *e.text);
            applied += found && is_sound;
        }
        assert_true(slice_find(buf_slice(&text), slice_of("kept")) < text.n);
        free((void *)whole.p);
    }
    assert_true(applied > ROUNDS / 100);
}

static void a_near_miss_on_every_line_is_found_quickly(void **state)
{
    (void)state;
    SCOPED(buf_free) struct buf text = { 0 }, old = { 0 };
    struct err e;
    for (int i = 0; i < 1000000; i++)
        buf_add_text(i % 4 ? &text : &old, "a\n");
    buf_add_text(&old, "b\n");
    assert_false(replace_once(&text, buf_slice(&old), slice_of("c\n"), &e));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_is_a_whole_action_or_an_error),
        cmocka_unit_test(a_patch_applies_or_is_an_error),
        cmocka_unit_test(a_near_miss_on_every_line_is_found_quickly),
    };
    srand48(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
