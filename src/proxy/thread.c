#include "proxy/thread.h"

#include <signal.h>

enum { STACK = 1 << 20 };

bool thread_start(pthread_t *out, void *(*run)(void *), void *argument, struct err *e)
{
    SCOPED(pthread_attr_destroy) pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, STACK);
    pthread_attr_setdetachstate(&attributes,
                                out ? PTHREAD_CREATE_JOINABLE : PTHREAD_CREATE_DETACHED);
    errno = pthread_create(out ? out : &(pthread_t){ 0 }, &attributes, run, argument);
    return !errno || fail_errno(e, "cannot start a thread");
}

bool thread_wait(pthread_cond_t *signal, pthread_mutex_t *lock, int64_t until)
{
    return !pthread_cond_clockwait(signal, lock, CLOCK_MONOTONIC,
                                   &(struct timespec){ until / 1000000, until % 1000000 * 1000 });
}
