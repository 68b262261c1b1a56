/* Whoever is told how far some long work has come. */
#pragma once

#include <stdint.h>

/* { 0 } tells nobody. */
struct watcher {
    void (*tell)(void *context, const char *label, uint64_t done, uint64_t total);
    void *context;
};

static inline void watcher_tell(struct watcher w, const char *label, uint64_t done, uint64_t total)
{
    if (w.tell)
        w.tell(w.context, label, done, total);
}
