#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <sodium.h>

#include "base/file.h"

static char *folder;

void fuzz_broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

const char *fuzz_text(struct slice part)
{
    return (const char *)part.p;
}

struct slice fuzz_take_piece(struct slice *rest, size_t most)
{
    size_t n = 1 + (rest->p[0] + rest->n) % (most + 1);
    struct slice piece = { rest->p, n < rest->n ? n : rest->n };
    *rest = slice_from(*rest, piece.n);
    return piece;
}

void fuzz_touch(struct slice bytes)
{
    SCOPED(buf_free) struct buf copy = { 0 };
    buf_add(&copy, bytes);
}

void fuzz_touch_node(struct node node)
{
    SCOPED(buf_free) struct buf text = { 0 };
    node_write(node, false, &text);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    if (!folder) {
        folder = text_format("%s/tacet-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        HOLDS(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    return folder;
}

void fuzz_write(const char *path, struct slice bytes)
{
    struct err e;
    SCOPED(free_scoped) char *copy = text_format("%s", path);
    HOLDS(folder_make(dirname(copy), &e));
    SCOPED(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    HOLDS(fd_write(fd, bytes, path, &e));
}

static struct input split(struct slice rest)
{
    struct input in = { 0 };
    for (size_t i = 0; i < MOST_PARTS; i++) {
        size_t n = slice_find(rest, slice_of(SEPARATOR));
        in.count += rest.n > 0;
        in.part[i] = rest.n ? (struct slice){ memcpy(must_have(calloc(n + 1, 1)), rest.p, n), n }
                            : slice_of("");
        rest = slice_from(rest, n + strlen(SEPARATOR));
    }
    return in;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t cases = 1;
    while (fuzz_cases[cases])
        cases++;
    if (!size)
        return 0;
    HOLDS(sodium_init() >= 0);
    struct input in = split((struct slice){ data + 1, size - 1 });
    fuzz_cases[(uint8_t)(data[0] - '0') % cases](&in, &(struct err){ .kind = FAILED_WORK });
    for (size_t i = 0; i < in.count; i++)
        free((void *)in.part[i].p);
    return 0;
}
