#include "unit.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/channel.h"
#include "os/guard.h"
#include "os/scan.h"

static void the_scan_finds_a_marker_at_any_offset(void **state)
{
    (void)state;
    enum { SIZE = 1 << 20, WINDOW = 128 << 10 };
    static struct markers markers = { .count = 1 };
    struct err e;
    assert_true(guard_begin(-1, &e));
    struct marker *marker = markers.list;
    randombytes_buf(marker->bytes, marker->n = MARKER_MOST);
    uint8_t *area = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(area, 4096, PROT_NONE); /* so that the scan's windows start right after it */
    area += 4096;
    for (size_t at = WINDOW - MARKER_MOST; at <= WINDOW; at += 8) {
        memset(area, 0, SIZE - 4096);
        scrub_stack();
        struct scan before = scan_self(&markers);
        assert_true(before.complete && before.bytes > SIZE && scan_total(&before) == 0);
        memcpy(area + at, marker->bytes, marker->n);
        struct scan after = scan_self(&markers);
        assert_int_equal(after.matches[0], 1);
        assert_int_equal(after.found_at[0], area + at);
        assert_true(scan_confirm(&guard_current()->space, marker, after.found_at[0]));
        assert_false(scan_confirm(&guard_current()->space, marker, after.found_at[0] + 1));
    }
}

/* Two ends with the same keys, as after channel_open(). */
static void open_pair(struct channel ends[2])
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    ends[0] = (struct channel){ .fd = fds[0] };
    ends[1] = (struct channel){ .fd = fds[1] };
}

static void a_damaged_frame_is_refused(void **state)
{
    (void)state;
    srand48(2);
    for (int round = 0; round < 500; round++) {
        struct channel tap[2], ends[2];
        struct err e;
        uint8_t frame[1024];
        SCOPED(node_free) struct node message = message_new("confidential");
        SCOPED(json_free) yyjson_doc *received = NULL;
        open_pair(tap);
        open_pair(ends);
        assert_true(channel_send(&tap[0], message, &e));
        size_t n = (size_t)read(tap[1].fd, frame, sizeof frame);
        assert_int_equal(slice_find((struct slice){ frame, n }, slice_of("confidential")), n);
        if (round % 2)
            frame[random_below(n)] ^= (uint8_t)(1 + random_below(255));
        else if (round)
            n = random_below(n);
        assert_int_equal(write(ends[0].fd, frame, n), n);
        channel_close(&ends[0]);
        assert_int_equal(channel_receive(&ends[1], -1, &received, &e), round == 0);
        assert_int_equal(message_is(received, "confidential"), round == 0);
        channel_close(&ends[1]);
        channel_close(&tap[0]);
        channel_close(&tap[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_scan_finds_a_marker_at_any_offset),
                                        cmocka_unit_test(a_damaged_frame_is_refused) };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
