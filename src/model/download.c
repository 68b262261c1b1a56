#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "model/digest.h"
#include "model/hub.h"

enum { MOST_ATTEMPTS = 20 };

struct download {
    const struct hub_file *file;
    const struct progress *progress;
    const char *path;
    int fd;
    uint64_t have;
    EVP_MD_CTX *digest; /* of what there is so far */
};

static void download_release(struct download *d)
{
    fd_close(&d->fd);
    digest_free(&d->digest);
}

static bool receive(void *context, struct slice data, struct err *e)
{
    struct download *d = context;
    if (data.n > d->file->size - d->have)
        return fail(e, "the hub sends more than the %ju bytes it lists", (uintmax_t)d->file->size);
    TRY(fd_write(d->fd, data, d->path, e));
    digest_add(d->digest, data);
    d->have += data.n;
    d->progress->show(basename(d->file->path), d->have, d->file->size, true);
    return true;
}

static bool start_over(struct download *d, struct err *e)
{
    digest_free(&d->digest);
    d->digest = digest_new(d->file->large, d->file->size);
    d->have = 0;
    return ftruncate(d->fd, 0) == 0 || fail_errno(e, "cannot write %s", d->path);
}

/* A connection that breaks after bringing something is made again. */
static bool complete(struct hub *hub, const char *url, struct download *d, struct err *e)
{
    for (int attempt = 1; d->have < d->file->size; attempt++) {
        struct hub_request request = { url, d->have, receive, .context = d };
        if (hub_get(hub, &request, e))
            return d->have == d->file->size || fail(e, "the hub sent only %ju bytes of %ju",
                                                    (uintmax_t)d->have, (uintmax_t)d->file->size);
        if (e->kind != FAILED_WORK || request.code == CURLE_WRITE_ERROR)
            return false;
        if (attempt == MOST_ATTEMPTS)
            return fail_within(e, "%d connections broke; the same command resumes", MOST_ATTEMPTS);
        TRY(request.code == CURLE_RANGE_ERROR ? start_over(d, e) : d->have > request.from);
    }
    return true;
}

static bool fetch(struct hub *hub, const char *url, struct download *d, struct err *e)
{
    off_t size = d->fd < 0 ? -1 : lseek(d->fd, 0, SEEK_END);
    if (size < 0 || lseek(d->fd, 0, SEEK_SET) < 0)
        return fail_errno(e, "cannot open %s", d->path);
    d->have = (uint64_t)size;
    TRY(digest_add_file(d->digest, d->fd, basename(d->file->path), d->progress, e));
    /* What an earlier run left may be damaged, so that deserves a second try. */
    for (int tries = size ? 2 : 1; tries; tries--) {
        TRY(complete(hub, url, d, e));
        if (strcmp(digest_finish(d->digest).text, d->file->hash) == 0)
            return true;
        TRY(start_over(d, e));
    }
    return fail(e, "its hash is not the one that the hub lists, so it was discarded");
}

/* NULL for a path with an empty or all-dots segment, which would lead to another address. */
static char *file_url(const struct hub *hub, const char *path)
{
    struct buf url = { 0 };
    buf_printf(&url, "%s/%s/resolve/%s", hub->endpoint, hub->repository, hub->commit);
    for (size_t n; *path; path += n + (path[n] == '/')) {
        n = strcspn(path, "/");
        if (n == strspn(path, ".")) {
            buf_free(&url);
            break;
        }
        char *escaped = must_have(curl_easy_escape(hub->curl, path, (int)n));
        buf_printf(&url, "/%s", escaped);
        curl_free(escaped);
    }
    return (char *)url.p;
}

bool hub_download(struct hub *hub, const struct hub_file *file, const char *path,
                  const struct progress *progress, struct err *e)
{
    SCOPED(free_scoped) char *url = file_url(hub, file->path);
    if (!url)
        return fail(e, "the hub lists '%.200s', which is not a path in a repository", file->path);
    SCOPED(download_release)
    struct download d = { file, progress, path,
                          open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600),
                          .digest = digest_new(file->large, file->size) };
    if (fetch(hub, url, &d, e))
        return true;
    if (!d.have)
        unlink(path);
    return e->kind != FAILED_INTERRUPTED && fail_within(e, "%.200s", file->path);
}
