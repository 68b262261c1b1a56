/* The course of a task, within its limits. */
#include <sys/timerfd.h>

#include "agent/approval.h"
#include "agent/checks.h"
#include "agent/dialogue.h"
#include "agent/journal.h"
#include "agent/repair.h"
#include "base/file.h"
#include "os/interrupt.h"

enum { SMALL_ROUNDS = 4, LARGE_ROUNDS = 1 };

bool task_is_scripted(const struct task *t)
{
    return t->remote.provider == PROVIDER_SCRIPT;
}

bool task_is_spent(struct task *t, const struct action *action)
{
    const char *limit =
        t->tool_calls > t->policy.task.max_tool_calls      ? "task.max_tool_calls"
        : t->repeats > t->policy.task.max_repeated_actions ? "task.max_repeated_actions"
        : action_edits(action) && workspace_generations(&t->ws) > (size_t)t->policy.max_generations
            ? "workspace.max_generations"
            : NULL;
    t->limit = limit ? limit : t->limit;
    return limit;
}

bool task_is_over(struct task *t)
{
    t->is_complete |= !t->limit && remote_has_ended(&t->remote);
    if (!t->is_complete && !t->limit)
        t->limit = fd_is_readable(t->timer)               ? "task.max_duration_seconds"
                   : t->turns >= t->policy.task.max_turns ? "task.max_turns"
                                                          : NULL;
    return t->is_complete || t->limit;
}

bool task_ask(struct task *t, const struct completion *plan, struct completed *out, struct err *e)
{
    for (int64_t failures = 1; !session_complete(t->session, plan, t->wake, out, e); failures++)
        TRY(t->remote.provider != PROVIDER_TACET && e->kind == FAILED_WORK && !out->is_too_long &&
            failures < t->policy.task.max_model_failures);
    t->turns += !plan->weighed_bytes;
    return journal_add_call(t, plan, out, e);
}

static bool check_first(struct task *t, struct err *e)
{
    checks_go_back(t);
    TRY(t->kind == TASK_INSPECT ||
        checks_run(
            t, task_is_scripted(t) || clues_ask_for_more(t) ? PATIENCE_WHOLE : PATIENCE_BRIEF, e));
    standing_copy(&t->first, &t->latest);
    standing_copy(&t->best, &t->latest);
    t->began_failing |= !t->ws.current && t->first.failure.n;
    /* A resumed task whose checks failed at its start, and pass now. */
    t->is_complete |= t->best.passed && t->began_failing && !task_is_scripted(t);
    return true;
}

/* A small model does best with tries, and a larger one with a dialogue. Each gets the other too. */
static bool alternate(struct task *t, struct repair *r, struct err *e)
{
    bool is_small = session_model_is_small(t->session);
    for (bool talks = !is_small || clues_ask_for_more(t); !task_is_over(t); talks = true) {
        TRY(!talks || dialogue_hold(t, e));
        bool goes_on = t->first.failure.n;
        for (int i = 0; goes_on && i < (is_small ? SMALL_ROUNDS : LARGE_ROUNDS) &&
                        !task_is_over(t) && !t->was_refused_checks;
             i++) {
            TRY(repair_round(t, r, &goes_on, e));
            t->is_complete = t->best.passed;
        }
    }
    return true;
}

bool task_work(struct task *t, struct err *e)
{
    SCOPED(repair_free) struct repair r = { 0 };
    timerfd_settime(t->timer, 0,
                    &(struct itimerspec){ .it_value.tv_sec = t->policy.task.max_duration_seconds },
                    NULL);
    bool worked = approval_grant_flagged(t, e) && check_first(t, e) && alternate(t, &r, e) &&
                  repair_settle(t, &r, e);
    checks_go_back(t);
    if (!worked && e->kind == FAILED_INTERRUPTED && !interrupt_pending()) {
        t->limit = "task.max_duration_seconds";
        return true;
    }
    return worked;
}
