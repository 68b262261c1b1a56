#include "os/wiping_heap.h"

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

static _Atomic uint64_t bytes_wiped;
static _Atomic bool is_paused;

void wiping_heap_pause(bool paused)
{
    is_paused = paused;
}

uint64_t wiping_heap_bytes(void)
{
    return bytes_wiped;
}

static void wipe(void *block)
{
    if (is_paused)
        return;
    size_t size = malloc_usable_size(block);
    explicit_bzero(block, size);
    atomic_fetch_add_explicit(&bytes_wiped, size, memory_order_relaxed);
}

#ifdef TACET_SANITIZED

/* AddressSanitizer owns free(). Its realloc() always moves the block, and frees through the hook.
 */
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));

static void on_malloc(const volatile void *block, size_t size)
{
    (void)block, (void)size;
}

static void on_free(const volatile void *block)
{
    wipe((void *)block);
}

void wiping_heap_begin(void)
{
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

#else

void __libc_free(void *block);

void wiping_heap_begin(void)
{
}

void free(void *__ptr)
{
    if (!__ptr)
        return;
    wipe(__ptr);
    __libc_free(__ptr);
}

void *realloc(void *__ptr, size_t __size)
{
    size_t had = malloc_usable_size(__ptr);
    if (__ptr && __size && __size <= had)
        return __ptr;
    void *moved = __ptr && !__size ? NULL : malloc(__size);
    if (moved && __ptr)
        memcpy(moved, __ptr, had);
    if (moved || !__size)
        free(__ptr);
    return moved;
}

#endif
