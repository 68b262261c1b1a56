/* The second tier, for where namespaces are refused. The stage is a folder with a copy of the
 * project. */
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "os/beneath.h"
#include "warden/stage.h"
#include "warden/usage.h"

#define STAGE_NAME "tacet-recipe-"
enum { SETTLED_SECONDS = 60 };

/* Edits are content, so they go to disk only where the policy says so. */
static const char *choose_scratch(const struct job *job, bool *can_execute)
{
    const char *named = job->plan.caps.scratch, *found = NULL;
    const char *const places[] = { named ? named : "/dev/shm", "/tmp", "/run" };
    for (size_t i = 0; i < (named ? 1 : COUNT(places)) && !*can_execute; i++) {
        struct statfs system;
        if (statfs(places[i], &system) < 0 || access(places[i], W_OK) < 0 ||
            (!named && system.f_type != TMPFS_MAGIC))
            continue;
        *can_execute = !(system.f_flags & ST_NOEXEC);
        found = found && !*can_execute ? found : places[i];
    }
    return found;
}

/* A recipe may nest folders past any limit on paths or descriptors, so what is in a folder is first
 * moved up to the top. */
static void remove_all(const char *path)
{
    unsigned long moved = 0;
    chmod(path, S_IRWXU);
    for (bool progress = true; progress;) {
        SCOPED(folder_close) DIR *top = folder_open_beneath(AT_FDCWD, ".");
        progress = false;
        for (const char *name; top && (name = folder_next(top));) {
            bool removed = unlink(name) == 0 || rmdir(name) == 0;
            SCOPED(folder_close)
            DIR *inner =
                removed || chmod(name, S_IRWXU) < 0 ? NULL : folder_open_beneath(AT_FDCWD, name);
            progress |= removed;
            for (const char *child; inner && (child = folder_next(inner));) {
                SCOPED(free_scoped) char *raised = text_format(".%lu", moved++);
                progress |= unlinkat(dirfd(inner), child, 0) == 0 ||
                            (fchmodat(dirfd(inner), child, S_IRWXU, 0) == 0 &&
                             (renameat(dirfd(inner), child, AT_FDCWD, raised) == 0 ||
                              errno == ENOTEMPTY || errno == ENOTDIR));
            }
        }
    }
    rmdir(path);
}

/* Those whose warden was killed. */
static void remove_abandoned(const char *scratch)
{
    SCOPED(free_scoped) char *pattern = text_format("%s/" STAGE_NAME "*", scratch);
    SCOPED(globfree) glob_t found = { 0 };
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        SCOPED(fd_close)
        int fd = open(found.gl_pathv[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            time(NULL) - status.st_mtime > SETTLED_SECONDS && flock(fd, LOCK_EX | LOCK_NB) == 0 &&
            fchdir(fd) == 0)
            remove_all(found.gl_pathv[i]);
    }
}

void landlock_remove_stage(struct job *job)
{
    if (job->stage_fd >= 0 && fchmod(job->stage_fd, S_IRWXU) == 0 && fchdir(job->stage_fd) == 0)
        remove_all(job->stage);
}

static bool is_open_to_all(const char *path)
{
    for (size_t at = 1; path[at - 1]; at += 1 + strcspn(path + at, "/")) {
        SCOPED(free_scoped) char *part = must_have(strndup(path, at + strcspn(path + at, "/")));
        struct stat status;
        TRY(stat(part, &status) < 0 ||
            status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH));
    }
    return true;
}

static bool grant(struct job *job, enum access access, const char *path, struct err *e)
{
    SCOPED(fd_close) int fd = open_unlinked(path);
    job->must_pass_folders |= access == ACCESS_RUN && !geteuid() && !is_open_to_all(path);
    return ruleset_add(&job->rules, fd, access, e);
}

static bool grant_dependencies(struct job *job, struct err *e)
{
    for (const char *listed = NULL, *path; (path = stage_next_dependency(job, &listed));) {
        SCOPED(free_scoped) char *real = text_format("%s/%s", job->plan.root, path);
        SCOPED(fd_close) int folder = open_beneath(job->project, path, O_PATH | O_DIRECTORY);
        TRY(folder < 0 ||
            (grant(job, ACCESS_RUN, real, e) && stage_link_dependency(job, path, folder, e)));
    }
    return true;
}

static bool grant_all(struct job *job, struct err *e)
{
    static const char *const facts[] = {
        "/dev/zero",     "/dev/random", "/dev/urandom",           "/proc/cpuinfo",
        "/proc/meminfo", "/proc/stat",  "/sys/devices/system/cpu"
    };
    size_t i, n;
    yyjson_val *path;
    for (i = 0; i < COUNT(facts); i++)
        TRY(grant(job, ACCESS_READ, facts[i], e));
    yyjson_arr_foreach (job->plan.readable, i, n, path)
        TRY(grant(job, ACCESS_RUN, yyjson_get_str(path), e));
    return grant(job, ACCESS_OWN, "/dev/null", e) &&
           ruleset_add(&job->rules, job->stage_fd, ACCESS_OWN, e) && grant_dependencies(job, e);
}

bool landlock_prepare(struct job *job, struct err *e)
{
    TRY(ruleset_begin(&job->rules, e));
    const char *chosen = choose_scratch(job, &job->result.can_execute);
    SCOPED(free_scoped) char *scratch = chosen ? realpath(chosen, NULL) : NULL;
    if (!scratch || path_is_within(scratch, job->plan.root))
        return fail(
            e, "there is no folder outside the project to copy it to: set sandbox.scratch to one");
    job->stage = text_format("%s/" STAGE_NAME "XXXXXX", scratch);
    if ((job->project = open_unlinked(job->plan.root)) < 0 || !mkdtemp(job->stage) ||
        (job->stage_fd = open(job->stage, O_RDONLY | O_CLOEXEC)) < 0 ||
        flock(job->stage_fd, LOCK_EX) < 0)
        return fail_errno(e, "cannot make a stage in %s", scratch);
    SCOPED(free_scoped) char *tree = text_format("%s/tree", job->stage);
    enter_add_command(job);
    TRY(stage_make_folder(job, "tmp", e) && stage_make_folder(job, "home", e) &&
        stage_copy(job, e) && grant_all(job, e));
    job->must_pass_folders |= !geteuid() && !is_open_to_all(scratch);
    stage_add_environment(job, tree, job->stage);
    TRY((fchown(job->stage_fd, job->user, job->group) == 0 ||
         fail_errno(e, "cannot give the stage away")) &&
        stage_drop_root(job, e));
    remove_abandoned(scratch);
    job->staged_bytes = usage_of_folder(job->stage_fd);
    return chdir(tree) == 0 || fail_errno(e, "cannot enter the stage");
}
