#include "sandbox/sandbox.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stamp.h"
#include "os/channel.h"
#include "os/spawn.h"
#include "sandbox/cgroup.h"
#include "sandbox/tools.h"

struct shipment {
    struct node plan;
    struct buf newcomers, listing, contents;
    struct cgroup cgroup;
};

static void shipment_free(struct shipment *s)
{
    node_free(&s->plan);
    cgroup_remove(&s->cgroup);
    buf_free(&s->newcomers);
    buf_free(&s->listing);
    buf_free(&s->contents);
}

static void pack(const struct workspace *ws, struct shipment *out)
{
    tree_add_newcomers(&ws->tree, &out->newcomers);
    for (const char *path = NULL; (path = buf_next_listed(&out->newcomers, path));)
        if (!workspace_change(ws, path))
            buf_printf(&out->listing, "%c%s%c", LISTED_HIDDEN, path, 0);
    BUF_EACH (&ws->tree.items, const struct item, item)
        if (item->kind >= ITEM_DEPENDENCY)
            buf_printf(&out->listing, "%c%s%c",
                       item->kind == ITEM_HIDDEN ? LISTED_HIDDEN : LISTED_DEPENDENCY, item->path,
                       0);
    BUF_EACH (&workspace_generation(ws, ws->current)->changes, struct change *, change) {
        const struct version *now = &(*change)->now;
        if (now->exists)
            buf_printf(&out->listing, "%c%o %zu %s%c", LISTED_WRITTEN, now->mode, now->bytes.n,
                       (*change)->path, 0);
        else
            buf_printf(&out->listing, "%c%s%c", LISTED_HIDDEN, (*change)->path, 0);
        buf_add(&out->contents, buf_slice(&now->bytes));
    }
}

struct warden {
    pid_t pid;
    struct channel channel;
};

static void warden_end(struct warden *w)
{
    channel_close(&w->channel);
    if (w->pid)
        spawn_reap(w->pid);
    w->pid = 0;
}

/* Where the warden may look for bwrap, which runs unconfined. An active virtual environment puts a
 * folder of the project first in PATH. */
static void add_trusted_path(const struct tree *tree, struct buf *out)
{
    SCOPED(free_scoped)
    char *folders = text_format("%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    buf_add_text(out, "PATH=/nonexistent");
    for (char *rest = folders, *named; (named = strsep(&rest, ":"));) {
        SCOPED(free_scoped) char *program = text_format("%s/bwrap", named);
        SCOPED(free_scoped)
        char *real = *named == '/' && !tree_holds(tree, named) && access(program, X_OK) == 0
                         ? realpath(named, NULL)
                         : NULL;
        if (real && !tree_holds(tree, real) && !strchr(real, ':'))
            buf_printf(out, ":%s", real);
    }
}

static bool warden_start(struct warden *w, const struct tree *tree, struct err *e)
{
    SCOPED(free_scoped) char *program = sibling_program_path("tacet-warden");
    SCOPED(buf_free) struct buf path = { 0 };
    add_trusted_path(tree, &path);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(e, "cannot start tacet-warden");
    const struct spawn plan = { (const char *const[]){ program, NULL },
                                (const char *const[]){ buf_text(&path), NULL },
                                { SPAWN_NULL, SPAWN_NULL,
                                  SPAWN_DIAGNOSTICS, [WARDEN_CHANNEL_FD] = pair[1] },
                                WARDEN_CHANNEL_FD + 1 };
    w->channel.fd = pair[0];
    bool started = spawn_start(&plan, &w->pid, e);
    close(pair[1]);
    return started;
}

/* `*refused` says that the warden could not confine the recipe, and so did not start it. */
static bool attempt(struct warden *w, const struct shipment *shipment, int wake, struct run *out,
                    bool *refused, struct err *e)
{
    SCOPED(json_free) yyjson_doc *reply = NULL;
    struct channel *channel = &w->channel;
    put_text(shipment->plan, "tier", tier_names[out->tier]);
    if (!channel_open(channel, channel->fd, true, e) || !channel_send(channel, shipment->plan, e) ||
        !channel_send_bytes(channel, buf_slice(&shipment->listing), e) ||
        !channel_send_bytes(channel, buf_slice(&shipment->contents), e) ||
        (out->had_cgroup && !channel_send_fd(channel, shipment->cgroup.processes, e)) ||
        !channel_receive(channel, wake, &reply, e))
        return e->kind != FAILED_INTERRUPTED && fail_within(e, "the sandbox failed");
    if ((*refused = message_is(reply, "error")))
        return fail_setup(e, "%s", json_text(yyjson_doc_get_root(reply), "message"));
    TRY(schema_read(recipe_result_fields, yyjson_doc_get_root(reply), &out->result, e));
    out->result.type = NULL;
    return channel_receive_bytes(channel, (size_t)out->result.output_bytes, &out->output, e);
}

static bool has_other_newcomers(const struct tree *tree, const struct buf *known)
{
    SCOPED(buf_free) struct buf now = { 0 };
    tree_add_newcomers(tree, &now);
    return !slice_equal(buf_slice(&now), buf_slice(known));
}

/* An overlay shows the project as it is, so a file that appears during a run is not hidden. Then
 * `plan->must_copy` is set, and what the recipe said may not be used. */
static bool run_once(struct sandbox *sandbox, const struct workspace *ws, struct recipe_plan *plan,
                     int wake, struct run *out, struct err *e)
{
    int64_t decided_at = monotonic_us();
    SCOPED(shipment_free)
    struct shipment shipment = { message_new("plan"), .cgroup = cgroup_make(&sandbox->caps) };
    SCOPED(warden_end) struct warden w = { .channel.fd = -1 };
    TRY(warden_start(&w, &ws->tree, e)); /* It loads while the plan is made. */
    pack(ws, &shipment);
    plan->caps = sandbox->caps;
    plan->listing_bytes = (int64_t)shipment.listing.n;
    plan->content_bytes = (int64_t)shipment.contents.n;
    plan->has_cgroup = shipment.cgroup.path;
    schema_write(recipe_plan_fields, plan, shipment.plan);
    tools_write(ws, sandbox, yyjson_get_str(yyjson_arr_get_first(plan->argv)), shipment.plan);

    bool refused = false, may_fall_back = sandbox->caps.tier == TIER_AUTO;
    run_free(out);
    *out = (struct run){ .tier = may_fall_back ? TIER_BUBBLEWRAP : (enum tier)sandbox->caps.tier,
                         .had_cgroup = shipment.cgroup.path };
    bool ran = attempt(&w, &shipment, wake, out, &refused, e);
    if (refused && may_fall_back) {
        sandbox->refusal = *e;
        out->tier = TIER_LANDLOCK;
        refused = false;
        warden_end(&w);
        ran = warden_start(&w, &ws->tree, e) && attempt(&w, &shipment, wake, out, &refused, e);
        if (refused)
            fail_within(e, "bubblewrap: %.200s; Landlock", sandbox->refusal.text);
    }
    if (refused)
        return fail_within(e, "the recipe cannot be confined, so it was not run");
    TRY(ran);
    sandbox->caps.tier = (int)out->tier;
    out->start_us = out->result.began_at - decided_at;
    if (cgroup_ran_out_of_memory(&shipment.cgroup))
        out->result.stopped_by = STOP_MEMORY;
    plan->must_copy = !out->result.is_copy && has_other_newcomers(&ws->tree, &shipment.newcomers);
    return true;
}

bool sandbox_run(struct sandbox *sandbox, const struct workspace *ws, yyjson_val *argv,
                 int64_t patience_ms, int wake, struct run *out, struct err *e)
{
    struct recipe_plan plan = { .root = ws->tree.root, .patience_ms = patience_ms, .argv = argv };
    return run_once(sandbox, ws, &plan, wake, out, e) &&
           (!plan.must_copy || run_once(sandbox, ws, &plan, wake, out, e));
}

bool run_passed(const struct run *run)
{
    return !run->result.exit_code && !run->result.stopped_by;
}

void run_add_ending(const struct run *run, struct buf *out)
{
    static const char *const caps[] = { [STOP_TIME] = "wall_time_seconds",
                                        [STOP_MEMORY] = "memory_bytes",
                                        [STOP_OUTPUT] = "max_combined_output_bytes",
                                        [STOP_DISK] = "tmpfs_bytes",
                                        [STOP_PIDS] = "pids" };
    int why = run->result.stopped_by;
    if (why == STOP_SILENCE)
        buf_add_text(out, "fell silent and was stopped: it may loop for ever");
    else if (why)
        buf_printf(out, "was stopped at its %s limit (sandbox.%s)", stop_names[why], caps[why]);
    else if (run->result.exit_code)
        buf_printf(out, "failed with exit status %d", (int)run->result.exit_code);
    else
        buf_add_text(out, "passed");
    if (!run_passed(run) && !run->result.can_execute &&
        slice_find(buf_slice(&run->output), slice_of("Permission denied")) < run->output.n)
        buf_add_text(out, "; no program can be started from the project's copy here, unless "
                          "sandbox.scratch names a folder that allows it");
}

void run_write(const struct run *run, struct node out)
{
    bool has_namespaces = run->tier == TIER_BUBBLEWRAP;
    const struct {
        const char *cap;
        bool by_kernel;
    } caps[] = { { "memory", run->had_cgroup },
                 { "pids", run->had_cgroup || has_namespaces },
                 { "cpu", true },
                 { "disk", has_namespaces },
                 { "output", false },
                 { "time", false } };
    put_bool(out, "passed", run_passed(run));
    put_int(out, "exit_code", run->result.exit_code);
    put_text(out, "stopped_by", run->result.stopped_by ? stop_names[run->result.stopped_by] : NULL);
    put_int(out, "start_us", run->start_us);
    put_int(out, "duration_ms", run->result.run_us / 1000);
    put_text(out, "tier", tier_names[run->tier]);
    put_text(out, "tree", run->result.is_copy ? "copy" : "overlay");
    struct node limits = put_object(out, "limits");
    for (size_t i = 0; i < COUNT(caps); i++)
        put_text(limits, caps[i].cap, caps[i].by_kernel ? "kernel" : "monitored");
}

void run_free(struct run *run)
{
    buf_free(&run->output);
}
