/* The first tier. The stage is a sized tmpfs in a mount namespace of the warden's own, and the tree
 * is an overlay on the project. bubblewrap's own overlay has no size, and older versions lack it.
 * The recipe's whole file system is put together in root/, by descriptor, and bubblewrap binds that
 * once: it would follow links, and read the mount table anew for each part. */
#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"
#include "warden/stage.h"

#define STAGE "/tmp"

enum { BYTES_FOR_A_FILE = 4096, SPARE_FILES = 1024 };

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

/* For root: mounts the project at lower/, with its owner's files as the recipe's user's. */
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

/* An overlay would show what such a mount covers, and not what is in it. */
static bool holds_a_mount(const char *root)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    bool holds = !table;
    for (const struct mntent *m; !holds && (m = getmntent(table));)
        holds = path_is_within(m->mnt_dir, root) && strcmp(m->mnt_dir, root) != 0;
    if (table)
        endmntent(table);
    return holds;
}

/* To be asked outside the user namespace, where every other owner looks like nobody. */
static bool may_overlay(const struct job *job)
{
    struct stat owner;
    return !job->plan.must_copy && stat(job->plan.root, &owner) == 0 &&
           (!geteuid() || (owner.st_uid == job->user && owner.st_gid == job->group)) &&
           !holds_a_mount(job->plan.root);
}

/* False where the kernel or the file system cannot. */
static bool overlay(struct job *job)
{
    struct stat owner;
    struct err ignored;
    TRY(geteuid() || (fstat(job->project, &owner) == 0 && mount_as_user(job, &owner)));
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

/* Mounts what `source` has open at `path` in the recipe's file system, and closes it. One that is
 * not there is passed over. */
static bool show(const struct job *job, int source, const char *path, bool is_writable,
                 struct err *e)
{
    SCOPED(fd_close) int from = source;
    struct stat status;
    if (from < 0 || fstat(from, &status) < 0)
        return true;
    const char *name = basename(path);
    SCOPED(fd_close) int parent = stage_open_parent(job, "root", path + 1);
    (void)!(S_ISDIR(status.st_mode) ? mkdirat(parent, name, 0755)
                                    : mknodat(parent, name, S_IFREG, 0));
    SCOPED(fd_close) int place = open_beneath(parent, name, O_PATH);
    SCOPED(fd_close)
    int copy =
        open_tree(from, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    struct mount_attr flags = { .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                                            (is_writable ? 0 : MOUNT_ATTR_RDONLY) };
    return (place >= 0 && copy >= 0 &&
            mount_setattr(copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &flags, sizeof flags) == 0 &&
            move_mount(copy, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) ==
                0) ||
           fail_errno(e, "cannot mount what the recipe needs");
}

static bool show_staged(const struct job *job, const char *name, const char *path, struct err *e)
{
    return stage_make_folder(job, name, e) &&
           show(job, open_beneath(job->stage_fd, name, O_PATH), path, true, e);
}

/* A link gives no more than is mounted, and one whose place is taken is not needed. */
static void add_links(const struct job *job)
{
    size_t i, n;
    yyjson_val *name, *real;
    yyjson_obj_foreach (job->plan.links, i, n, name, real) {
        const char *path = yyjson_get_str(name);
        SCOPED(fd_close) int parent = stage_open_parent(job, "root", path + 1);
        (void)!symlinkat(yyjson_get_str(real), parent, basename(path));
    }
}

/* The copy lacks it. In an overlay it comes from there, where it is the recipe's user's. */
static bool show_dependency(const struct job *job, const char *path, struct err *e)
{
    SCOPED(free_scoped) char *seen = text_format("%s/%s", job->plan.root, path);
    SCOPED(free_scoped) char *staged = text_format("tree/%s", path);
    int folder = job->result.is_copy ? open_beneath(job->project, path, O_PATH | O_DIRECTORY)
                                     : open_beneath(job->stage_fd, staged, O_PATH | O_DIRECTORY);
    bool has_caches =
        folder >= 0 && !job->result.is_copy && !strcmp(basename(path), "node_modules");
    TRY(show(job, folder, seen, false, e));
    for (const char *const *cache = node_caches; has_caches && *cache; cache++) {
        SCOPED(free_scoped) char *inside = text_format("%s/%s/", path, *cache);
        SCOPED(free_scoped) char *place = text_format("%s/%s", seen, *cache);
        TRY(show(job, stage_open_parent(job, "tree", inside), place, true, e));
    }
    return true;
}

static bool make_stage(struct job *job, bool tries_overlay, struct err *e)
{
    job->result.can_execute = true;
    job->stage = text_format(STAGE);
    if ((job->project = open_unlinked(job->plan.root)) < 0 ||
        mount("tmpfs", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0 ||
        (job->stage_fd = open(STAGE, O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(e, "cannot mount a stage");
    return stage_make_folder(job, "tree", e) &&
           ((tries_overlay && overlay(job)) || stage_copy(job, e)) &&
           stage_make_folder(job, "root", e) && show_staged(job, "tmp", "/tmp", e) &&
           show_staged(job, "home", "/home", e) && show_staged(job, "shm", "/dev/shm", e);
}

bool bubblewrap_prepare(struct job *job, struct err *e)
{
    /* clang-format off */
    static const char *const words[] = {
        "bwrap", "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc",
        "--unshare-uts", "--hostname", "localhost", "--die-with-parent", "--new-session",
        "--as-pid-1", "--bind", (STAGE "/root"), "/", "--proc", "/proc", "--dev", "/dev",
        "--bind", (STAGE "/root/dev/shm"), "/dev/shm", "--remount-ro", "/dev", "--remount-ro", "/",
        "--chdir" };
    /* clang-format on */
    SCOPED(buf_free) struct buf tools = { 0 };
    size_t i, n;
    yyjson_val *tool;
    bool tries_overlay = may_overlay(job);
    TRY(enter_namespace(job, e));
    yyjson_arr_foreach (job->plan.readable, i, n, tool) { /* before the stage hides /tmp */
        int fd = open_unlinked(yyjson_get_str(tool));
        BUF_PUSH(&tools, fd);
    }
    TRY(make_stage(job, tries_overlay, e));
    yyjson_arr_foreach (job->plan.readable, i, n, tool)
        TRY(show(job, BUF_ITEMS(&tools, int)[i], yyjson_get_str(tool), false, e));
    add_links(job);
    TRY(show_staged(job, "tree", job->plan.root, e));
    for (const char *listed = NULL, *path; (path = stage_next_dependency(job, &listed));)
        TRY(show_dependency(job, path, e));

    for (i = 0; i < COUNT(words); i++)
        buf_add_listed(&job->command, words[i]);
    buf_printf(&job->command, "%s%c--%c", job->plan.root, 0, 0);
    enter_add_command(job);
    stage_add_environment(job, job->plan.root, "");
    return limit_stage(job, e) && stage_drop_root(job, e);
}
