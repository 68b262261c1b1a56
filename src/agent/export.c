#include "agent/export.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "agent/generations.h"
#include "agent/journal.h"
#include "agent/recipes.h"
#include "base/file.h"
#include "workspace/pattern.h"

#define NAMED(names) "(?i)(?:\\A|/)(?:" names ")"
static struct {
    struct pattern path;
    const char *what;
} run_by_host[] = {
    { { .source = NAMED("\\.?(?:git)?hooks/|\\.husky/|\\.pre-commit|\\.?lefthook|"
                        "\\.git(?:attributes|modules|config)\\z") },
      "a hook or a setting that git acts on" },
    { { .source = NAMED("\\.git(?:hub|lab|ea)|\\.forgejo/|\\.circleci/|\\.?ci/|\\.travis|\\.drone|"
                        "\\.buildkite/|\\.woodpecker|jenkinsfile|(?:azure|bitbucket)-pipelines") },
      "part of CI" },
    { { .source = NAMED("\\.vscode/|\\.idea/|\\.devcontainer|\\.zed/|\\.dir-locals|\\.editorconfig|"
                        "\\.(?:n?vim|ex|bash|zsh)rc|\\.nvim\\.lua|[^/]*\\.code-workspace\\z|"
                        "\\.?mise\\.toml|\\.gdbinit") },
      "an editor's or a shell's setting" },
    { { .source = NAMED("[^/]*\\.(?:mk|cmake|gradle(?:\\.kts)?|nix|pth|bzl|gemspec|csproj)\\z|"
                        "(?:(?:gnu)?make|gem|rake|just|task|docker|container)file|cmakelists\\.txt|"
                        "meson\\.build|configure(?:\\.ac)?\\z|package(?:-lock)?\\.json\\z|"
                        "[^/]*\\.lock\\z|setup\\.(?:py|cfg)\\z|pyproject\\.toml|tox\\.ini|noxfile|"
                        "requirements[^/]*\\.txt|conftest\\.py|sitecustomize|build\\.rs|"
                        "cargo\\.toml|\\.cargo/|go\\.mod|pom\\.xml|gradlew|"
                        "(?:docker-)?compose\\.ya?ml|[^/]*\\.config\\.[cm]?[jt]s\\z") },
      "a build script, or says what is installed" },
    { { .source = "(?i)\\.(?:sh|bash|zsh|ps1|bat)\\z" }, "a shell script" },
};

struct node export_describe(const struct buf *paths, struct node out)
{
    struct node files = put_array(out, "files"), warnings = put_array(out, "warnings");
    for (const char *path = NULL; (path = buf_next_listed(paths, path));) {
        size_t i = 0;
        put_text(files, NULL, path);
        while (i < COUNT(run_by_host) && !pattern_is_in(&run_by_host[i].path, slice_of(path)))
            i++;
        if (i < COUNT(run_by_host))
            put_format(
                warnings, NULL,
                "%s is %s: your machine may run it, outside any sandbox, so read this change first",
                path, run_by_host[i].what);
        else if (path_is_test(path))
            put_format(warnings, NULL, "%s is a test, so the checks are not the ones that you had",
                       path);
    }
    return warnings;
}

bool export_stored(yyjson_val *journal, struct buf *patch, struct node out, struct err *e)
{
    SCOPED(buf_free) struct buf paths = { 0 };
    TRY(generations_add_stored_patch(journal, patch, &paths, e));
    put_slice(out, "patch", buf_slice(patch));
    export_describe(&paths, out);
    return true;
}

bool export_check_path(const struct workspace *ws, const char *path, bool may_exist,
                       struct buf *out, struct err *e)
{
    SCOPED(free_scoped) char *copy = text_format("%s", path), *name = text_format("%s", path);
    SCOPED(free_scoped) char *folder = realpath(dirname(copy), NULL);
    buf_truncate(out, 0);
    if (folder)
        buf_printf(out, "%s/%s", folder[1] ? folder : "", basename(name));
    if (tree_holds(&ws->tree, buf_text(out)))
        return fail_setup(e, "the output must be outside the project, which is never written");
    if (!folder || access(folder, W_OK) < 0) {
        fail_errno(e, "cannot write the patch to %s", path);
        return fail_as_setup(e);
    }
    return may_exist || lstat(buf_text(out), &(struct stat){ 0 }) < 0 ||
           fail_setup(e, "the output must be a new file, and %s exists", buf_text(out));
}

/* It appears whole or not at all, and replaces nothing. A resumed task may find its own patch
 * there. */
static bool write_new(const char *path, struct slice patch, struct err *e)
{
    SCOPED(free_scoped) char *folder = text_format("%s", path);
    SCOPED(buf_free) struct buf there = { 0 };
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        file_read(path, patch.n, &there, e) && slice_equal(buf_slice(&there), patch))
        return true;
    SCOPED(fd_close) int fd = open(dirname(folder), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    bool is_unnamed = fd >= 0;
    if (!is_unnamed) /* NFS has no O_TMPFILE. */
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    SCOPED(free_scoped) char *unnamed = text_format("/proc/self/fd/%d", fd);
    return (fd >= 0 && fd_write(fd, patch, path, e) && fdatasync(fd) == 0 &&
            (!is_unnamed || linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0) &&
            file_sync_parent(path, e)) ||
           fail_errno(e, "the patch is kept for 'tacet agent diff', but cannot be written to %s",
                      path);
}

/* Each recipe's latest run on the generation that is exported. Says whether one of them failed. */
static bool put_checks(const struct task *t, struct node list)
{
    SCOPED(buf_free) struct buf names = { 0 };
    bool has_failure = false;
    policy_add_recipe_names(&t->policy, &names);
    for (const char *name = NULL; t->kind == TASK_RUN && (name = buf_next_listed(&names, name));) {
        const struct run *latest = NULL;
        BUF_EACH (&t->checks, const struct check, check)
            latest = check->generation == t->ws.current && !strcmp(check->recipe, name)
                         ? &check->run
                         : latest;
        struct node row = put_object(list, NULL);
        put_text(row, "recipe", name);
        put_text(row, "status", !latest ? "not_run" : run_passed(latest) ? "passed" : "failed");
        if (latest)
            run_write(latest, row);
        has_failure |= latest && !run_passed(latest);
    }
    return has_failure;
}

static bool record_export(struct task *t, struct slice patch, struct node result, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("export");
    put_int(event.facts, "generation", (int64_t)t->ws.current);
    put_int(event.facts, "bytes", (int64_t)patch.n);
    put_text(event.facts, "patch_hash", hex_of(hash_keyed(t->key, patch)).text);
    put_node(event.facts, "checks",
             (struct node){ result.doc, yyjson_mut_obj_get(result.value, "checks") });
    event_put_private(t, &event, "output", buf_slice(&t->output));
    return journal_add(t, &event, e, "Generation %zu is exported to %s", t->ws.current,
                       t->output.n ? buf_text(&t->output) : "standard output");
}

static void warn_of_stale(const struct workspace *ws, struct node warnings)
{
    SCOPED(buf_free) struct buf now = { 0 };
    BUF_EACH (&workspace_generation(ws, ws->current)->changes, struct change *, change) {
        const struct version *was = (*change)->original;
        bool exists =
            tree_read(&ws->tree, (*change)->path, &now, &(mode_t){ 0 }, &(struct err){ 0 });
        if (exists != was->exists ||
            (exists && !slice_equal(buf_slice(&now), buf_slice(&was->bytes))))
            put_format(warnings, NULL,
                       "%s has changed in the project meanwhile, so the patch may not apply",
                       (*change)->path);
    }
}

bool task_conclude(struct task *t, struct buf *patch, struct node result, struct err *e)
{
    SCOPED(buf_free) struct buf paths = { 0 };
    SCOPED(event_free) struct event event = event_new("ended");
    workspace_add_patch(&t->ws, patch);
    BUF_EACH (&workspace_generation(&t->ws, t->ws.current)->changes, struct change *, change)
        buf_add_listed(&paths, (*change)->path);
    bool has_failure = put_checks(t, put_array(result, "checks"));
    const char *outcome = t->limit && !t->is_complete && !(t->best.passed && t->began_failing)
                              ? "limit_reached"
                          : has_failure ? "checks_failed"
                                        : "completed";
    put_text(result, "outcome", outcome);
    put_text(result, "limit", t->limit);
    put_slice(result, "summary", buf_slice(&t->summary));
    put_listed(result, "files_read", &t->files_read);
    put_int(result, "turns", t->turns);
    put_int(result, "tool_calls", t->tool_calls);
    warn_of_stale(&t->ws, export_describe(&paths, result));
    put_slice(result, "patch", buf_slice(patch));
    put_text(result, "output", patch->n && t->output.n ? buf_text(&t->output) : NULL);
    TRY(!patch->n || (record_export(t, buf_slice(patch), result, e) &&
                      (!t->output.n || write_new(buf_text(&t->output), buf_slice(patch), e))));
    put_text(event.facts, "outcome", outcome);
    put_text(event.facts, "limit", t->limit);
    put_int(event.facts, "generation", (int64_t)t->ws.current);
    TRY(journal_add(t, &event, e, "The task ended: %s", t->limit ? t->limit : outcome));
    t->outcome = outcome;
    return true;
}
