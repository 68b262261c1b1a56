/* The proxy's threads, which leave signals to the main one. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/err.h"

/* With NULL for `out`, the thread is never joined. */
MUST bool thread_start(pthread_t *out, void *(*run)(void *), void *argument, struct err *e);
/* With the lock: waits for a signal, or until that time by monotonic_us(). False if it has come. */
bool thread_wait(pthread_cond_t *signal, pthread_mutex_t *lock, int64_t until);
