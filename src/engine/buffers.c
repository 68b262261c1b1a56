#include "engine/buffers.h"

#include <dlfcn.h>
#include <ggml-backend.h>

#include "os/guard.h"

enum { READ_AT_ONCE = 4 << 20, PAGE = 4096 };

static struct tracked {
    ggml_backend_buffer_t buffer;
    struct tracked *next;
} * tracked;

static struct {
    int64_t buffers, buffers_that_held_data, bytes_cleared, bytes_read_back_zero;
} device;

/* The library's own definition of a function that this file stands in for. */
#define LIBRARY(name) ((__typeof__(&(name)))must_have(dlsym(RTLD_NEXT, #name)))

static bool in_host_heap(ggml_backend_buffer_t buffer)
{
    return ggml_backend_buffer_get_type(buffer) == ggml_backend_cpu_buffer_type();
}

static bool may_hold_content(ggml_backend_buffer_t buffer)
{
    return ggml_backend_buffer_get_usage(buffer) != GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

/* How many bytes at the start of the buffer read as zero, to the nearest READ_AT_ONCE. */
static size_t leading_zeros(ggml_backend_buffer_t buffer)
{
    size_t size = ggml_backend_buffer_get_size(buffer), done = 0;
    struct ggml_context *scratch =
        must_have(ggml_init((struct ggml_init_params){ 2 * ggml_tensor_overhead(), NULL, true }));
    struct ggml_tensor *whole = ggml_new_tensor_1d(scratch, GGML_TYPE_I8, (int64_t)size);
    SCOPED(free_scoped) uint8_t *copy = must_have(aligned_alloc(PAGE, READ_AT_ONCE));
    bool zero = ggml_backend_tensor_alloc(buffer, whole, ggml_backend_buffer_get_base(buffer)) ==
                GGML_STATUS_SUCCESS;
    while (zero && done < size) {
        size_t n = size - done < READ_AT_ONCE ? size - done : READ_AT_ONCE;
        memset(copy, 0xff, n); /* so that a read that does nothing cannot pass */
        memset(copy + n, 0, READ_AT_ONCE - n);
        ggml_backend_tensor_get(whole, copy, done, n);
        zero = pages_are_zero(copy, READ_AT_ONCE);
        done += zero ? n : 0;
    }
    ggml_free(scratch);
    return done;
}

static void clear_device_buffer(ggml_backend_buffer_t buffer)
{
    if (in_host_heap(buffer) || !may_hold_content(buffer))
        return;
    size_t size = ggml_backend_buffer_get_size(buffer);
    device.buffers++;
    device.buffers_that_held_data += leading_zeros(buffer) < size;
    ggml_backend_buffer_clear(buffer, 0);
    device.bytes_cleared += (int64_t)size;
    device.bytes_read_back_zero += (int64_t)leading_zeros(buffer);
}

ggml_backend_buffer_t ggml_backend_buft_alloc_buffer(ggml_backend_buffer_type_t buft, size_t size)
{
    ggml_backend_buffer_t buffer = LIBRARY(ggml_backend_buft_alloc_buffer)(buft, size);
    /* One kind of buffer may be made out of another, and then comes by twice. */
    if (buffer && size && !(tracked && tracked->buffer == buffer)) {
        struct tracked *entry = must_have(malloc(sizeof *entry));
        *entry = (struct tracked){ buffer, tracked };
        tracked = entry;
    }
    return buffer;
}

static void forget(struct tracked **link)
{
    SCOPED(free_scoped) struct tracked *entry = *link;
    *link = entry->next;
    clear_device_buffer(entry->buffer);
}

void ggml_backend_buffer_free(ggml_backend_buffer_t buffer)
{
    struct tracked **link = &tracked;
    while (*link && (*link)->buffer != buffer)
        link = &(*link)->next;
    if (*link)
        forget(link);
    LIBRARY(ggml_backend_buffer_free)(buffer);
}

/* libllama clears the whole KV cache at the start, which would make all of it resident. Pages that
 * were never written to are zero already, so a long window costs nothing until it is used. */
void ggml_backend_buffer_clear(ggml_backend_buffer_t buffer, uint8_t value)
{
    const struct guard *guard = guard_current();
    size_t size = ggml_backend_buffer_get_size(buffer), edge = guard ? guard->space.page_size : 0;
    if (guard && value == 0 && size > 2 * edge && in_host_heap(buffer)) {
        uint8_t *start = ggml_backend_buffer_get_base(buffer);
        memset(start, 0, edge);
        memset(start + size - edge, 0, edge);
        if (pages_walk_range(&guard->space, (uintptr_t)start, (uintptr_t)start + size,
                             &(struct page_walk){ .visit = pages_zero }))
            return;
    }
    LIBRARY(ggml_backend_buffer_clear)(buffer, value);
}

uint64_t buffers_host_bytes(void)
{
    uint64_t bytes = 0;
    for (const struct tracked *t = tracked; t; t = t->next)
        if (in_host_heap(t->buffer) && may_hold_content(t->buffer))
            bytes += ggml_backend_buffer_get_size(t->buffer);
    return bytes;
}

void buffers_describe(struct node list)
{
    for (const struct tracked *t = tracked; t; t = t->next) {
        if (!in_host_heap(t->buffer) || !may_hold_content(t->buffer))
            continue;
        bool compute =
            ggml_backend_buffer_get_usage(t->buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE;
        struct node entry = put_object(list, NULL);
        put_text(entry, "kind", compute ? "compute" : "kv");
        put_int(entry, "start", (int64_t)ggml_backend_buffer_get_base(t->buffer));
        put_int(entry, "size", (int64_t)ggml_backend_buffer_get_size(t->buffer));
    }
}

void buffers_clear_devices(void)
{
    while (tracked)
        forget(&tracked);
}

void buffers_report(struct node out)
{
    put_int(out, "buffers", device.buffers);
    put_int(out, "buffers_that_held_data", device.buffers_that_held_data);
    put_int(out, "bytes_cleared", device.bytes_cleared);
    put_int(out, "bytes_read_back_zero", device.bytes_read_back_zero);
}
