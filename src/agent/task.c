/* A task's start and end. */
#include "agent/task.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "agent/journal.h"
#include "base/file.h"
#include "os/interrupt.h"

const char *const task_kind_names[] = { "run", "inspect", NULL };

bool task_open(struct task *t, const char *workspace, struct err *e)
{
    if (!t->object.holding) {
        t->id = uuid_new();
        randombytes_buf(&t->key, sizeof t->key);
    }
    t->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    t->wake = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(t->wake, EPOLL_CTL_ADD, t->timer, &(struct epoll_event){ .events = EPOLLIN }) < 0)
        return fail_errno(e, "cannot set a timer");
    epoll_ctl(t->wake, EPOLL_CTL_ADD, interrupt_fd(), &(struct epoll_event){ .events = EPOLLIN });
    if (!workspace)
        return true;
    TRY(workspace_open(workspace, &t->policy.workspace, &t->ws, e) &&
        policy_meet(&t->policy, &t->ws, e));
    for (const char *name = NULL; (name = buf_next_listed(&t->approved, name));)
        if (!policy_recipe(&t->policy, name, &(yyjson_val *){ NULL }, e))
            return fail_within(e, "recipe '%.80s'", name);
    return true;
}

void task_describe(struct task *t, const char *model_id, const char *outcome)
{
    t->facts = t->facts.doc ? t->facts : node_new();
    put_text(t->facts, "kind", task_kind_names[t->kind]);
    put_text(t->facts, "outcome", outcome);
    if (model_id)
        put_text(t->facts, "model_id", model_id);
}

bool task_create(struct task *t, const struct model *model, struct retention retention,
                 struct err *e)
{
    SCOPED(node_free) struct node label = node_new(), report = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    workspace_mask(&t->ws, buf_slice(&t->text), &text);
    buf_truncate(&t->text, 0);
    buf_add(&t->text, slice_trim(buf_slice(&text)));
    put_int(label, "format", JOURNAL_FORMAT);
    put_text(label, "kind", task_kind_names[t->kind]);
    put_slice(label, "task", buf_slice(&t->text));
    put_text(label, "workspace", t->ws.tree.root);
    put_slice(label, "model", buf_slice(&t->model_name));
    put_slice(label, "output", buf_slice(&t->output));
    put_text(label, "policy", t->policy.path);
    buf_truncate(&text, 0);
    node_write(label, false, &text);
    task_describe(t, model->id, "unfinished");
    retained_describe_unfinished(t->id, model, report);
    TRY(object_create(t->vault,
                      &(struct object_plan){
                          OBJECT_TASK, t->id, buf_slice(&text), retention, { t->facts, report } },
                      &t->object, e));
    t->key = t->object.keys.content;

    SCOPED(event_free) struct event event = event_new("started");
    put_text(event.facts, "kind", task_kind_names[t->kind]);
    put_text(event.facts, "model", model->id);
    put_text(event.facts, "policy_hash", t->policy.path ? hex_of(t->policy.hash).text : NULL);
    put_int(event.facts, "files", t->ws.tree.files);
    event_put_private(t, &event, "task", buf_slice(&t->text));
    event_put_private(t, &event, "workspace", slice_of(t->ws.tree.root));
    return journal_add(t, &event, e, "Task %.8s began on %d file%s, with %s", t->id.text,
                       (int)t->ws.tree.files, t->ws.tree.files == 1 ? "" : "s", model->id);
}

bool task_start_model(struct task *t, const struct model *model, bool in_arguments, struct err *e)
{
    const struct session_plan plan = { t->vault,
                                       model,
                                       MODE_STANDARD,
                                       .in_arguments = in_arguments,
                                       .remote =
                                           t->remote.provider == PROVIDER_TACET ? NULL : &t->remote,
                                       .task = &t->object,
                                       .task_facts = t->facts };
    return session_start(&plan, t->wake, &t->session, e);
}

static void forget(struct task *t)
{
    struct buf *const texts[] = { &t->text,         &t->output,        &t->model_name,
                                  &t->approved,     &t->last_call,     &t->generation_hashes,
                                  &t->grants,       &t->first.failure, &t->latest.failure,
                                  &t->best.failure, &t->files_read,    &t->summary };
    for (size_t i = 0; i < COUNT(texts); i++)
        buf_free(texts[i]);
    BUF_EACH (&t->checks, struct check, check)
        free(check->recipe);
    buf_free(&t->checks);
    node_free(&t->events);
    workspace_free(&t->ws);
    remote_close(&t->remote);
}

bool task_end(struct task *t, const struct err *failure, yyjson_doc **report, struct err *e)
{
    struct session *session = t->session;
    task_describe(t, NULL, t->outcome ? t->outcome : "unfinished");
    forget(t);
    t->session = NULL;
    return session_end(session, failure, report, e);
}

void task_free(struct task *t)
{
    forget(t);
    if (t->timer) {
        fd_close(&t->timer);
        fd_close(&t->wake);
    }
    node_free(&t->facts);
    object_close(&t->object);
    policy_free(&t->policy);
    sodium_memzero(t, sizeof *t);
}
