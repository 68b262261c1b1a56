/* gcov writes its files at exit, which a worker that is confined or killed cannot do. So before
 * main() the counters are put on a file that all runs of the program share. Keepers leave shared
 * mappings alone. scripts/coverage runs each program with TACET_COUNTERS set to "clear", to make
 * that file, and later to "write", to make gcov's files from it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): gcov and the linker chose these names. */
void __gcov_dump(void);

void __wrap___gcov_exit(void)
{
}
/* NOLINTEND(bugprone-reserved-identifier) */

extern char counters_start[], counters_end[];

static bool map(const char *path, size_t size, int sharing)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool mapped = lseek(fd, 0, SEEK_END) == (off_t)size &&
                  mmap(counters_start, size, PROT_READ | PROT_WRITE, sharing | MAP_FIXED, fd, 0) !=
                      MAP_FAILED;
    close(fd);
    return mapped;
}

__attribute__((constructor)) static void begin(void)
{
    const char *order = getenv("TACET_COUNTERS");
    size_t size = (size_t)(counters_end - counters_start);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", COUNTERS, program_invocation_short_name);
    if (!order) {
        map(path, size, MAP_SHARED);
        return;
    }
    if (strcmp(order, "clear") == 0)
        _exit(ftruncate(creat(path, 0600), (off_t)size) != 0);
    if (!map(path, size, MAP_PRIVATE))
        _exit(1);
    __gcov_dump();
    _exit(0);
}
