#include "warden/stage.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"

enum { FOLDER_MODE = 0755 };

const char *const node_caches[] = { ".cache", ".vite", ".vite-temp", NULL };

static bool give(const struct job *job, int folder, const char *name)
{
    return geteuid() ||
           fchownat(folder, name, job->user, job->group, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
}

static bool make_folder(const struct job *job, int parent, const char *name)
{
    return mkdirat(parent, name, FOLDER_MODE) == 0 ? give(job, parent, name) : errno == EEXIST;
}

/* Errors name no path of the project, as those are content. */
static bool fail_staging(struct err *e)
{
    return fail_errno(e, "cannot stage the project");
}

bool stage_make_folder(const struct job *job, const char *name, struct err *e)
{
    return make_folder(job, job->stage_fd, name) || fail_staging(e);
}

int stage_open_parent(const struct job *job, const char *top, const char *path)
{
    int folder = open_beneath(job->stage_fd, top, O_PATH);
    for (size_t n; folder >= 0 && path[n = strcspn(path, "/")]; path += n + 1) {
        SCOPED(free_scoped) char *name = must_have(strndup(path, n));
        SCOPED(fd_close) int parent = folder;
        folder = open_beneath(parent, name, O_PATH | O_DIRECTORY);
        if (folder < 0 && errno == ENOENT && make_folder(job, parent, name))
            folder = open_beneath(parent, name, O_PATH | O_DIRECTORY);
    }
    return folder;
}

const char *stage_next_dependency(const struct job *job, const char **listed)
{
    while ((*listed = buf_next_listed(&job->listing, *listed)))
        if (**listed == LISTED_DEPENDENCY)
            return *listed + 1;
    return NULL;
}

static int create(const struct job *job, int folder, const char *name, mode_t mode)
{
    int fd = open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0 && (fchmod(fd, mode & ACCESSPERMS) < 0 || !give(job, fd, "")))
        fd_close(&fd);
    return fd;
}

static const char *read_written(const char *listed, mode_t *mode, size_t *size)
{
    char *rest;
    *mode = (mode_t)strtoul(listed + 1, &rest, 8);
    *size = strtoul(rest, &rest, 10);
    return rest + 1;
}

static bool write_changes(struct job *job, const char *top, struct err *e)
{
    struct slice rest = buf_slice(&job->contents), bytes;
    for (const char *listed = NULL; (listed = buf_next_listed(&job->listing, listed));) {
        if (*listed != LISTED_WRITTEN)
            continue;
        mode_t mode;
        const char *path = read_written(listed, &mode, &bytes.n);
        SCOPED(fd_close) int folder = stage_open_parent(job, top, path);
        SCOPED(fd_close) int fd = folder < 0 ? -1 : create(job, folder, basename(path), mode);
        TRY((fd >= 0 || fail_staging(e)) && take(&rest, bytes.n, "a file", &bytes, e) &&
            fd_write(fd, bytes, "a file of the stage", e));
    }
    return true;
}

/* The listing is mostly in order, so a folder often serves several times running. */
bool stage_fill_upper(struct job *job, struct err *e)
{
    SCOPED(fd_close) int folder = -1;
    struct slice opened = { 0 };
    for (const char *listed = NULL; (listed = buf_next_listed(&job->listing, listed));) {
        if (*listed != LISTED_HIDDEN)
            continue;
        const char *path = listed + 1, *name = basename(path);
        struct slice parent = { (const uint8_t *)listed, (size_t)(name - listed) };
        if (!slice_equal(parent, opened)) {
            fd_close(&folder);
            folder = stage_open_parent(job, "upper", path);
            opened = parent;
        }
        if (folder < 0 || mknodat(folder, name, S_IFCHR, 0) < 0)
            return fail_staging(e);
    }
    return write_changes(job, "upper", e);
}

struct copying {
    const struct job *job;
    struct buf skipped; /* sorted paths */
    struct buf path;
};

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Times are kept, for make. */
static bool copy_file(const struct job *job, int from, int to, const char *name)
{
    SCOPED(fd_close) int in = open_beneath(from, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (in < 0 || fstat(in, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    SCOPED(fd_close) int out = create(job, to, name, status.st_mode);
    ssize_t sent = 1;
    for (off_t at = 0; out >= 0 && sent > 0 && at < status.st_size;)
        sent = sendfile(out, in, &at, (size_t)(status.st_size - at));
    return out >= 0 && sent >= 0 &&
           futimens(out, (struct timespec[]){ status.st_atim, status.st_mtim }) == 0;
}

/* A link into the project by its absolute path must lead into the copy. */
static bool copy_link(const struct job *job, int from, int to, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(from, name, target, sizeof target - 1) < 0)
        return true;
    bool moves = job->plan.caps.tier == TIER_LANDLOCK && path_is_within(target, job->plan.root);
    SCOPED(free_scoped)
    char *moved =
        moves ? text_format("%s/tree%s", job->stage, target + strlen(job->plan.root)) : NULL;
    return symlinkat(moves ? moved : target, to, name) == 0 && give(job, to, name);
}

static bool copy_folder(struct copying *c, int from, const char *from_name, int to,
                        const char *to_name)
{
    SCOPED(folder_close) DIR *source = folder_open_beneath(from, from_name);
    SCOPED(fd_close)
    int copy = make_folder(c->job, to, to_name) ? open_beneath(to, to_name, O_PATH) : -1;
    bool copied = copy >= 0;
    size_t length = c->path.n;
    for (const char *name; source && copied && (name = folder_next(source));
         buf_truncate(&c->path, length)) {
        struct stat status;
        buf_printf(&c->path, "%s%s", length ? "/" : "", name);
        if (bsearch(&c->path.p, c->skipped.p, BUF_COUNT(&c->skipped, char *), sizeof(char *),
                    by_text) ||
            fstatat(dirfd(source), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        copied = S_ISDIR(status.st_mode)   ? copy_folder(c, dirfd(source), name, copy, name)
                 : S_ISLNK(status.st_mode) ? copy_link(c->job, dirfd(source), copy, name)
                                           : copy_file(c->job, dirfd(source), copy, name);
    }
    return copied;
}

bool stage_copy(struct job *job, struct err *e)
{
    struct copying c = { .job = job };
    buf_room(&c.skipped, 1);
    for (const char *listed = NULL; (listed = buf_next_listed(&job->listing, listed));) {
        const char *path = *listed == LISTED_WRITTEN
                               ? read_written(listed, &(mode_t){ 0 }, &(size_t){ 0 })
                               : listed + 1;
        BUF_PUSH(&c.skipped, path);
    }
    qsort(c.skipped.p, BUF_COUNT(&c.skipped, char *), sizeof(char *), by_text);
    bool copied = copy_folder(&c, job->project, ".", job->stage_fd, "tree") || fail_staging(e);
    buf_free(&c.skipped);
    buf_free(&c.path);
    job->result.is_copy = true;
    return copied && write_changes(job, "tree", e);
}

static bool is_node_cache(const char *name)
{
    for (const char *const *cache = node_caches; *cache; cache++)
        if (!strcmp(name, *cache))
            return true;
    return false;
}

/* A workspace's package is a link in node_modules, and must lead to the edited tree. So links are
 * copied, also in .bin and @scope, and only the rest is left where it is. */
static bool link_packages(const struct job *job, const char *real, int from, int to, bool is_top)
{
    SCOPED(folder_close) DIR *source = folder_open_beneath(from, ".");
    SCOPED(fd_close)
    int copy = make_folder(job, to, basename(real)) ? open_beneath(to, basename(real), O_PATH) : -1;
    bool linked = copy >= 0;
    for (const char *name; source && linked && (name = folder_next(source));) {
        SCOPED(free_scoped) char *path = text_format("%s/%s", real, name);
        SCOPED(fd_close) int part = open_beneath(from, name, O_PATH);
        if (part < 0)
            linked = copy_link(job, from, copy, name);
        else if (is_top && (*name == '@' || !strcmp(name, ".bin")))
            linked = link_packages(job, path, part, copy, false);
        else if (!is_node_cache(name))
            linked = symlinkat(path, copy, name) == 0;
    }
    return linked;
}

bool stage_link_dependency(const struct job *job, const char *path, int folder, struct err *e)
{
    SCOPED(free_scoped) char *real = text_format("%s/%s", job->plan.root, path);
    SCOPED(fd_close) int parent = stage_open_parent(job, "tree", path);
    return (strcmp(basename(path), "node_modules") != 0
                ? symlinkat(real, parent, basename(path)) == 0
                : link_packages(job, real, folder, parent, true)) ||
           fail_staging(e);
}

void stage_add_environment(struct job *job, const char *tree, const char *stage)
{
    size_t i, n;
    yyjson_val *path;
    buf_printf(&job->environment, "PWD=%s%cHOME=%s/home%cTMPDIR=%s/tmp%c", tree, 0, stage, 0, stage,
               0);
    yyjson_arr_foreach (job->plan.python_path, i, n, path) {
        buf_printf(&job->environment, "%s%s/%s", i ? ":" : "PYTHONPATH=", tree,
                   yyjson_get_str(path));
        if (i + 1 == n)
            buf_add_listed(&job->environment, "");
    }
}

/* The one capability that may be kept lets it read whatever Landlock grants. Docker gives root only
 * the wider one, which adds nothing that Landlock allows. */
bool stage_drop_root(const struct job *job, struct err *e)
{
    int needed =
        prctl(PR_CAPBSET_READ, CAP_DAC_READ_SEARCH) > 0 ? CAP_DAC_READ_SEARCH : CAP_DAC_OVERRIDE;
    uint32_t kept = job->must_pass_folders ? 1U << needed : 0;
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { kept, kept, kept } };
    return geteuid() ||
           ((!kept || prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0) &&
            setgroups(0, NULL) == 0 && setresgid(job->group, job->group, job->group) == 0 &&
            setresuid(job->user, job->user, job->user) == 0 &&
            syscall(SYS_capset, &header, sets) == 0 &&
            (!kept || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, needed, 0, 0) == 0)) ||
           fail_errno(e, "cannot stop being root%s",
                      kept ? " and still reach the tools: make their folders readable by all" : "");
}
