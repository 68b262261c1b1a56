#include "os/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

#include <stddef.h>

#include "base/err.h"

static const int caught[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t pending;
static int wake = -1;

static void on_signal(int number)
{
    int code = errno;
    if (!pending || pending == SIGINT)
        pending = number;
    eventfd_write(wake, 1);
    errno = code;
}

void interrupt_catch(void)
{
    wake = wake < 0 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : wake;
    for (size_t i = 0; wake >= 0 && i < COUNT(caught); i++)
        sigaction(caught[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
}

int interrupt_fd(void)
{
    return wake;
}

int interrupt_pending(void)
{
    return pending;
}

void interrupt_clear(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (pending == SIGINT) {
        pending = 0;
        eventfd_read(wake, &(eventfd_t){ 0 });
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
