/* confined worker|air-gap|none GRANTED OTHER: confines itself, tries things, lists those that
 * worked. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/confine.h"

static void attempt(const char *name, bool worked)
{
    if (worked)
        dprintf(STDOUT_FILENO, "%s\n", name);
}

static bool can_fork(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0;
}

static bool can_discard_memory(void)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    return madvise(page, 4096, MADV_DONTNEED) != 0 || *(volatile char *)page == 0;
}

int main(int argc, char **argv)
{
    struct err e;
    if (argc != 4 ||
        (strcmp(argv[1], "worker") == 0 &&
         !confine_worker(&(struct grant){ argv[2], ACCESS_READ }, 1, &e)) ||
        (strcmp(argv[1], "air-gap") == 0 && !confine_air_gap(&e)))
        return 2;
    char created[4096];
    snprintf(created, sizeof created, "%s.new", argv[3]);
    attempt("read-granted", open(argv[2], O_RDONLY) >= 0);
    attempt("read-other", open(argv[3], O_RDONLY) >= 0);
    attempt("write", open(argv[2], O_WRONLY) >= 0);
    attempt("truncate", truncate(argv[2], 0) == 0);
    attempt("create", open(created, O_WRONLY | O_CREAT, 0600) >= 0);
    attempt("remove", unlink(argv[3]) == 0);
    attempt("socket", socket(AF_INET, SOCK_DGRAM, 0) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
    attempt("signal", kill(getpid(), 0) == 0);
    attempt("fork", can_fork());
    attempt("discard-memory", can_discard_memory());
    execl("/bin/echo", "echo", "exec", NULL);
    _exit(0);
}
