/* The first tier. The stage is a sized tmpfs in a mount namespace of the warden's own, and the tree
 * is an overlay on the project. bubblewrap's own overlay has no size, and older versions lack it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "warden/stage.h"

#define STAGE "/tmp"
#define WORDS(job, ...) add_words(job, (const char *const[]){ __VA_ARGS__, NULL })

enum { BYTES_FOR_A_FILE = 4096, SPARE_FILES = 1024 };

static void add_words(struct job *job, const char *const *words)
{
    for (; *words; words++)
        buf_add_listed(&job->command, *words);
}

static PRINTF(3, 4) bool write_proc(pid_t pid, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *text = text_format_list(format, args);
    va_end(args);
    SCOPED(free_scoped) char *path = text_format("/proc/%d/%s", pid, name);
    SCOPED(fd_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

static bool enter_namespace(const struct job *job, struct err *e)
{
    bool is_root = !geteuid();
    return (unshare(CLONE_NEWNS | (is_root ? 0 : CLONE_NEWUSER)) == 0 &&
            (is_root || (write_proc(getpid(), "setgroups", "deny") &&
                         write_proc(getpid(), "uid_map", "%u %u 1", job->user, job->user) &&
                         write_proc(getpid(), "gid_map", "%u %u 1", job->group, job->group))) &&
            mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0) ||
           fail_errno(e, "namespaces are refused here");
}

static int wait_for_ever(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pause();
}

/* For root: mounts the project at lower/, with its owner's files appearing as the recipe's user's.
 */
static bool mount_as_user(const struct job *job, const struct stat *owner)
{
    static _Alignas(16) char stack[1 << 16];
    pid_t holder = clone(wait_for_ever, stack + sizeof stack, CLONE_NEWUSER | SIGCHLD, NULL);
    TRY(holder > 0);
    SCOPED(free_scoped) char *path = text_format("/proc/%d/ns/user", holder);
    SCOPED(fd_close)
    int users = write_proc(holder, "uid_map", "%u %u 1", owner->st_uid, job->user) &&
                        write_proc(holder, "gid_map", "%u %u 1", owner->st_gid, job->group)
                    ? open(path, O_RDONLY | O_CLOEXEC)
                    : -1;
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    SCOPED(fd_close)
    int lower = open_tree(job->project, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr as_user = { .attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY,
                                  .userns_fd = (unsigned)users };
    return users >= 0 && mkdirat(job->stage_fd, "lower", 0700) == 0 &&
           mount_setattr(lower, "", AT_EMPTY_PATH, &as_user, sizeof as_user) == 0 &&
           move_mount(lower, "", job->stage_fd, "lower", MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

/* False where the file system cannot, or the project is another user's, and then it is copied. */
static bool overlay(struct job *job)
{
    struct stat owner;
    struct err ignored;
    TRY(fstat(job->project, &owner) == 0);
    TRY(geteuid() ? owner.st_uid == job->user && owner.st_gid == job->group
                  : mount_as_user(job, &owner));
    SCOPED(free_scoped)
    char *lower =
        geteuid() ? text_format("/proc/self/fd/%d", job->project) : text_format(STAGE "/lower");
    SCOPED(free_scoped)
    char *options =
        text_format("lowerdir=%s,upperdir=" STAGE "/upper,workdir=" STAGE "/work,userxattr", lower);
    return stage_make_folder(job, "upper", &ignored) && stage_make_folder(job, "work", &ignored) &&
           stage_fill_upper(job, &ignored) &&
           mount("overlay", STAGE "/tree", "overlay", MS_NOSUID | MS_NODEV, options) == 0;
}

/* The cap comes on top of what is staged. */
static bool limit_stage(const struct job *job, struct err *e)
{
    struct statvfs now;
    TRY(fstatvfs(job->stage_fd, &now) == 0 || fail_errno(e, "cannot measure the stage"));
    uint64_t room = (uint64_t)job->plan.caps.tmpfs_bytes;
    SCOPED(free_scoped)
    char *options = text_format("size=%" PRIu64 ",nr_inodes=%" PRIu64,
                                (now.f_blocks - now.f_bfree) * now.f_frsize + room,
                                now.f_files - now.f_ffree + room / BYTES_FOR_A_FILE + SPARE_FILES);
    return mount(NULL, STAGE, NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV, options) == 0 ||
           fail_errno(e, "cannot size the stage");
}

/* Something to be seen read-only. It is opened before the stage hides /tmp, and while this is root.
 */
struct sight {
    char *path;
    int fd;
};

static void sights_free(struct buf *sights)
{
    BUF_EACH (sights, struct sight, sight) {
        free(sight->path);
        fd_close(&sight->fd);
    }
    buf_free(sights);
}

static void open_sight(struct buf *sights, const char *path)
{
    struct sight sight = { text_format("%s", path), open(path, O_PATH | O_CLOEXEC) };
    BUF_PUSH(sights, sight);
}

static bool show(struct job *job, const struct sight *sight, struct err *e)
{
    SCOPED(free_scoped) char *source = text_format("/proc/self/fd/%d", sight->fd);
    SCOPED(free_scoped) char *staged = text_format(STAGE "/%d", sight->fd);
    struct stat status;
    if (fstat(sight->fd, &status) < 0)
        return true;
    WORDS(job, "--ro-bind", staged, sight->path);
    return ((S_ISDIR(status.st_mode) ? mkdir(staged, 0700) : mknod(staged, S_IFREG, 0)) == 0 &&
            mount(source, staged, NULL, MS_BIND | MS_REC, NULL) == 0) ||
           fail_errno(e, "cannot mount the tools");
}

/* Test runners keep their caches among the packages, and stop if they cannot. */
static void show_overlaid(struct job *job, const char *path)
{
    static const char *const caches[] = { "", "/.cache", "/.vite", "/.vite-temp" };
    for (size_t i = 0; i < (strcmp(basename(path), "node_modules") ? 1 : COUNT(caches)); i++) {
        SCOPED(free_scoped)
        char *staged = text_format(STAGE "/tree%s%s", path + strlen(job->plan.root), caches[i]);
        SCOPED(free_scoped) char *seen = text_format("%s%s", path, caches[i]);
        SCOPED(free_scoped) char *real = NULL;
        if (i && mkdir(staged, 0755) == 0)
            (void)!lchown(staged, job->user, job->group);
        if ((real = realpath(staged, NULL)) && !strcmp(real, staged))
            WORDS(job, i ? "--bind" : "--ro-bind", staged, seen);
    }
}

bool bubblewrap_prepare(struct job *job, struct err *e)
{
    SCOPED(sights_free) struct buf tools = { 0 }, dependencies = { 0 };
    const char *root = job->plan.root;
    size_t i, n;
    yyjson_val *path;
    TRY(enter_namespace(job, e));
    yyjson_arr_foreach (job->plan.readable, i, n, path)
        open_sight(&tools, yyjson_get_str(path));
    for (const char *listed = NULL; (listed = buf_next_listed(&job->listing, listed));) {
        SCOPED(free_scoped)
        char *whole = *listed == LISTED_DEPENDENCY ? text_format("%s/%s", root, listed + 1) : NULL;
        if (whole)
            open_sight(&dependencies, whole);
    }
    if ((job->project = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        mount("tmpfs", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0 ||
        (job->stage_fd = open(STAGE, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(e, "cannot mount a stage");
    job->stage = text_format(STAGE);
    job->result.can_execute = true;
    TRY(stage_make_folder(job, "tree", e) && stage_make_folder(job, "tmp", e) &&
        stage_make_folder(job, "home", e) && stage_make_folder(job, "shm", e));
    TRY(overlay(job) || stage_copy(job, e));

    WORDS(job, "bwrap", "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
          "--unshare-uts", "--hostname", "localhost", "--die-with-parent", "--new-session",
          "--proc", "/proc", "--dev", "/dev");
    WORDS(job, "--bind", (STAGE "/shm"), "/dev/shm", "--bind", (STAGE "/tmp"), "/tmp", "--bind",
          (STAGE "/home"), "/home");
    BUF_EACH (&tools, struct sight, tool)
        TRY(show(job, tool, e));
    WORDS(job, "--bind", (STAGE "/tree"), root, "--chdir", root);
    BUF_EACH (&dependencies, struct sight, dependency) {
        if (!job->result.is_copy)
            show_overlaid(job, dependency->path);
        TRY(!job->result.is_copy || show(job, dependency, e));
    }
    WORDS(job, "--remount-ro", "/dev", "--remount-ro", "/", "--");
    enter_add_command(job);
    WORDS(job, "--");
    stage_add_environment(job, root, "");
    return limit_stage(job, e) && stage_drop_root(job, e);
}
