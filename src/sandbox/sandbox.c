#include "sandbox/sandbox.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "os/channel.h"
#include "os/spawn.h"
#include "sandbox/cgroup.h"
#include "sandbox/tools.h"

struct shipment {
    struct buf listing, contents;
};

static void shipment_free(struct shipment *s)
{
    buf_free(&s->listing);
    buf_free(&s->contents);
}

static void pack(const struct workspace *ws, struct shipment *out)
{
    SCOPED(buf_free) struct buf newcomers = { 0 };
    tree_add_newcomers(&ws->tree, &newcomers);
    for (const char *path = NULL; (path = buf_next_listed(&newcomers, path));)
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
}

static bool warden_start(struct warden *w, struct err *e)
{
    SCOPED(free_scoped) char *program = sibling_program_path("tacet-warden");
    SCOPED(free_scoped)
    char *path = text_format("PATH=%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(e, "cannot start tacet-warden");
    const struct spawn plan = { (const char *const[]){ program, NULL },
                                (const char *const[]){ path, NULL },
                                { SPAWN_NULL, SPAWN_NULL,
                                  SPAWN_DIAGNOSTICS, [WARDEN_CHANNEL_FD] = pair[1] },
                                WARDEN_CHANNEL_FD + 1 };
    w->channel.fd = pair[0];
    bool started = spawn_start(&plan, &w->pid, e);
    close(pair[1]);
    return started && channel_open(&w->channel, pair[0], true, e);
}

/* `*refused` says that the warden could not confine the recipe, and so did not start it. */
static bool attempt(struct node plan, const struct shipment *shipment, const struct cgroup *cgroup,
                    int wake, struct run *out, bool *refused, struct err *e)
{
    SCOPED(warden_end) struct warden w = { .channel.fd = -1 };
    SCOPED(json_free) yyjson_doc *reply = NULL;
    put_text(plan, "tier", tier_names[out->tier]);
    if (!warden_start(&w, e) || !channel_send(&w.channel, plan, e) ||
        !channel_send_bytes(&w.channel, buf_slice(&shipment->listing), e) ||
        !channel_send_bytes(&w.channel, buf_slice(&shipment->contents), e) ||
        (cgroup->path && !channel_send_fd(&w.channel, cgroup->processes, e)) ||
        !channel_receive(&w.channel, wake, &reply, e))
        return e->kind != FAILED_INTERRUPTED && fail_within(e, "the sandbox failed");
    if ((*refused = message_is(reply, "error")))
        return fail_setup(e, "%s", json_text(yyjson_doc_get_root(reply), "message"));
    TRY(schema_read(recipe_result_fields, yyjson_doc_get_root(reply), &out->result, e));
    out->result.type = NULL;
    return channel_receive_bytes(&w.channel, (size_t)out->result.output_bytes, &out->output, e);
}

bool sandbox_run(struct sandbox *sandbox, const struct workspace *ws, yyjson_val *argv,
                 int64_t patience_ms, int wake, struct run *out, struct err *e)
{
    SCOPED(shipment_free) struct shipment shipment = { 0 };
    SCOPED(node_free) struct node plan = message_new("plan");
    SCOPED(cgroup_remove) struct cgroup cgroup = cgroup_make(&sandbox->caps);
    pack(ws, &shipment);
    schema_write(recipe_plan_fields,
                 &(struct recipe_plan){ NULL, ws->tree.root, sandbox->caps, patience_ms, argv,
                                        .listing_bytes = (int64_t)shipment.listing.n,
                                        .content_bytes = (int64_t)shipment.contents.n,
                                        .has_cgroup = cgroup.path },
                 plan);
    tools_write(ws, sandbox, yyjson_get_str(yyjson_arr_get_first(argv)), plan);

    bool refused = false, may_fall_back = sandbox->caps.tier == TIER_AUTO;
    run_free(out);
    *out = (struct run){ .tier = may_fall_back ? TIER_BUBBLEWRAP : (enum tier)sandbox->caps.tier,
                         .had_cgroup = cgroup.path };
    bool ran = attempt(plan, &shipment, &cgroup, wake, out, &refused, e);
    if (refused && may_fall_back) {
        sandbox->refusal = *e;
        out->tier = TIER_LANDLOCK;
        ran = attempt(plan, &shipment, &cgroup, wake, out, &refused, e);
        if (refused)
            fail_within(e, "bubblewrap: %.200s; Landlock", sandbox->refusal.text);
    }
    if (refused)
        return fail_within(e, "the recipe cannot be confined, so it was not run");
    TRY(ran);
    sandbox->caps.tier = (int)out->tier;
    if (cgroup_ran_out_of_memory(&cgroup))
        out->result.stopped_by = STOP_MEMORY;
    return true;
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
                                        [STOP_DISK] = "tmpfs_bytes" };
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
