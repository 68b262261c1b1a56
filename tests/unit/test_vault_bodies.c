#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "unit.h"
#include "vault/object.h"
#include "vault/shred.h"

enum { PIECE = 1 << 20 };

static void a_body_is_replaced_whole_under_a_new_key(void **unused)
{
    (void)unused;
    char state[] = "bodies-XXXXXX";
    assert_non_null(mkdtemp(state));
    SCOPED(ledger_free) struct ledger ledger = { 0 };
    ledger_init(&ledger, &(struct config){ .state = state });
    struct vault vault = { state, .ledger = &ledger };
    SCOPED(object_close) struct object writer = { 0 }, reader = { 0 };
    SCOPED(buf_free) struct buf written = { 0 }, read = { 0 };
    struct err e;
    randombytes_buf(buf_room(&written, 2 * PIECE), 2 * PIECE);
    assert_true(object_create(&vault, &(struct object_plan){ OBJECT_CORPUS, .id = uuid_new() },
                              &writer, &e));
    assert_true(object_open(&vault, writer.id.text, &reader, &e));

    static const size_t sizes[] = { 1, 0, PIECE - 1, PIECE, PIECE + 1, 2 * PIECE };
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct slice body = { written.p, sizes[i] };
        struct hash before = writer.keys.body;
        bool changed = false;
        assert_true(object_write_body(&writer, body, &e));
        assert_memory_not_equal(&before, &writer.keys.body, sizeof before);
        assert_true(object_check(&reader, &changed, &e) && changed);
        assert_true(object_read_body(&reader, &read, &e) && slice_equal(buf_slice(&read), body));
    }

    SCOPED(free_scoped) char *folder = vault_path(&vault, PLACE_OBJECTS, writer.id.text);
    SCOPED(free_scoped) char *older = text_format("%s/body-5", folder);
    SCOPED(free_scoped) char *latest = text_format("%s/body-6", folder);
    assert_true(access(older, F_OK) < 0 && truncate(latest, 2 * PIECE) == 0);
    assert_false(object_read_body(&reader, &read, &e));
    assert_non_null(strstr(e.text, "it is cut short"));
    assert_true(shred(state, &(struct shredded){ 0 }, &e));
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        a_body_is_replaced_whole_under_a_new_key) };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
