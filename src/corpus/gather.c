#include "corpus/gather.h"

#include <blake3.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "corpus/extraction.h"

enum { READ_AT_ONCE = 256 << 10 };

char *path_made_whole(const char *path)
{
    struct stat status;
    char *whole = stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? realpath(path, NULL) : NULL;
    if (whole)
        return whole;
    SCOPED(free_scoped) char *for_folder = text_format("%s", path);
    SCOPED(free_scoped) char *for_name = text_format("%s", path);
    const char *above = dirname(for_folder);
    if (!strcmp(above, path) || strlen(path) >= PATH_MAX)
        return text_format("%s", path);
    SCOPED(free_scoped) char *folder = path_made_whole(above);
    return text_format("%s/%s", strcmp(folder, "/") ? folder : "", basename(for_name));
}

static void walk_close(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static const char *problem_of(const FTSENT *entry)
{
    struct stat status;
    if (entry->fts_info == FTS_DNR || stat(entry->fts_path, &status) < 0)
        return (entry->fts_info == FTS_DNR ? entry->fts_errno : errno) == EACCES
                   ? "permission denied"
                   : "missing";
    if (S_ISDIR(status.st_mode))
        return "a link to a folder, which is not followed";
    return S_ISREG(status.st_mode) ? NULL : "not a regular file";
}

bool gather(const char *path, const char *state, struct buf *candidates, struct err *e)
{
    if (!*path)
        return fail_setup(e, "a path is empty");
    SCOPED(free_scoped) char *root = path_made_whole(path);
    SCOPED(free_scoped) char *own = realpath(state, NULL);
    SCOPED(walk_close)
    FTS *walk = must_have(fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    size_t shown_from = strrchr(root, '/') ? (size_t)(strrchr(root, '/') + 1 - root) : 0;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level &&
            (entry->fts_name[0] == '.' || (own && !strcmp(entry->fts_path, own)))) {
            fts_set(walk, entry, FTS_SKIP);
            continue;
        }
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        if (BUF_COUNT(candidates, struct candidate) == MOST_FILES)
            return fail_setup(e, "there are more files than the limit of %d", MOST_FILES);
        struct candidate found = { text_format("%s", entry->fts_path), shown_from,
                                   .problem = problem_of(entry) };
        found.is_missing = !entry->fts_level && found.problem && !strcmp(found.problem, "missing");
        BUF_PUSH(candidates, found);
    }
    return true;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct candidate *)a)->path, ((const struct candidate *)b)->path);
}

void candidates_sort(struct buf *candidates)
{
    struct candidate *all = BUF_ITEMS(candidates, struct candidate);
    size_t count = BUF_COUNT(candidates, struct candidate), kept = 0;
    if (count)
        qsort(all, count, sizeof *all, by_path);
    for (size_t i = 0; i < count; i++) {
        if (kept && !by_path(&all[kept - 1], &all[i]))
            free(all[i].path);
        else
            all[kept++] = all[i];
    }
    buf_truncate(candidates, kept * sizeof *all);
}

void candidates_free(struct buf *candidates)
{
    for (size_t i = 0; i < BUF_COUNT(candidates, struct candidate); i++)
        free(BUF_ITEMS(candidates, struct candidate)[i].path);
    buf_free(candidates);
}

struct hash candidate_digest(const struct candidate *candidate, const char *settings)
{
    blake3_hasher hasher;
    struct hash digest;
    struct stat status = { 0 };
    SCOPED(fd_close)
    int fd = candidate->upload.p ? -1 : open(candidate->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    SCOPED(buf_free) struct buf piece = { 0 };
    bool readable = fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size <= LARGEST_FILE;
    size_t step = status.st_size < READ_AT_ONCE ? (size_t)status.st_size + 1 : READ_AT_ONCE;
    blake3_hasher_init(&hasher);
    blake3_hasher_update(&hasher, settings, strlen(settings) + 1);
    blake3_hasher_update(&hasher, candidate->upload.p, candidate->upload.n);
    for (ssize_t n; readable && (n = read(fd, buf_room(&piece, step), step)) > 0;)
        blake3_hasher_update(&hasher, piece.p, (size_t)n);
    blake3_hasher_finalize(&hasher, digest.bytes, sizeof digest.bytes);
    sodium_memzero(&hasher, sizeof hasher);
    return digest;
}
