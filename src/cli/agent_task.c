/* The commands that have a model work: run, inspect and resume. */
#include <unistd.h>

#include "agent/approval.h"
#include "agent/export.h"
#include "agent/resume.h"
#include "cli/agent.h"
#include "cli/agent_console.h"
#include "cli/input.h"
#include "cli/kept.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/verdict.h"
#include "os/interrupt.h"

enum { KEPT_MINUTES = 7 * 24 * 60 };

struct job {
    struct app *app;
    struct task task;
    struct model model;
    struct model_flags model_flags;
    const char *policy, *workspace, *text, *output, *retain_for;
    struct buf approve;
    bool in_arguments;
};

static void job_free(struct job *j)
{
    task_free(&j->task);
    model_free(&j->model);
    buf_free(&j->approve);
}

static bool begin(struct job *j, enum task_kind kind, bool resumes, struct err *e)
{
    struct flag flags[MOST_FLAGS] = { 0 };
    if (!resumes) {
        flags_add(flags, (struct flag){ "task", "TEXT",
                                        kind == TASK_RUN ? "What to do; else from standard input"
                                                         : "The question; else from standard input",
                                        .value = &j->text });
        flags_add(flags, agent_workspace_flag(&j->workspace));
        flags_add(flags, (struct flag){ "retain-for", "TIME",
                                        "Keep the task's record this long; 7d by default",
                                        .value = &j->retain_for });
    }
    if (kind == TASK_RUN) {
        flags_add(flags,
                  (struct flag){ "output", "FILE", "A new file for the patch; else standard output",
                                 .value = &j->output });
        flags_add(flags, (struct flag){ "approve", "RECIPE",
                                        "Run this recipe without asking; may be repeated",
                                        .values = &j->approve });
    }
    flags_add(flags, agent_policy_flag(&j->policy));
    model_flags_add(&j->model_flags, true, flags);
    for (struct flag *flag = flags; flag->name; flag++)
        if (flag->value == &j->model_flags.model)
            flag->help = "An id, a GGUF file, ollama:NAME, openai:NAME or script:FILE";
    TRY(app_begin(j->app,
                  &(struct usage){ resumes ? "ID" : NULL, resumes, resumes, flags, true,
                                   .takes_json = true },
                  e) &&
        app_protect(j->app, e));
    if (j->app->config.default_mode == MODE_AIR_GAPPED)
        return fail_setup(
            e, "default_mode is air-gapped, which gives up the ledger that the agent needs");
    app_tidy(j->app);
    interrupt_catch();
    j->task = (struct task){ &j->app->vault, agent_console(), .kind = (int)kind };
    for (const char *names = NULL; (names = buf_next_listed(&j->approve, names));)
        approval_add_name(&j->task, slice_of(names));
    return true;
}

/* Says which provider a name means, and leaves the rest of it. One that is neither prefixed nor our
 * own is the policy's provider's, and a bare name:tag is Ollama's. */
static int provider_of(const struct job *j, const char **name)
{
    SCOPED(model_free) struct model own = { 0 };
    for (int provider = PROVIDER_OLLAMA; provider_names[provider]; provider++) {
        size_t n = strlen(provider_names[provider]);
        if (strncmp(*name, provider_names[provider], n) != 0 || (*name)[n] != ':')
            continue;
        *name += n + 1;
        return provider;
    }
    int usual = j->task.policy.model.provider;
    usual = usual == PROVIDER_TACET && strchr(*name, ':') ? PROVIDER_OLLAMA : usual;
    return usual == PROVIDER_TACET || strstr(*name, ".gguf") ||
                   model_resolve(&j->app->config, *name, &own, &(struct err){ 0 })
               ? PROVIDER_TACET
               : usual;
}

/* `model_name` becomes what finds the same model again, from any folder. */
static bool choose_model(struct job *j, struct err *e)
{
    struct task *t = &j->task;
    SCOPED(free_scoped) char *stored = text_format("%s", buf_text(&t->model_name));
    const char *name = j->model_flags.model ? j->model_flags.model : *stored ? stored : NULL;
    int provider = name ? PROVIDER_TACET : t->policy.model.provider;
    name = name ? name : t->policy.model.name;
    if (name && provider == PROVIDER_TACET)
        provider = provider_of(j, &name);
    buf_truncate(&t->model_name, 0);
    if (provider == PROVIDER_TACET) {
        TRY(model_flags_resolve(&j->model_flags, &j->app->config, name, &j->model, e));
        SCOPED(free_scoped)
        char *path = j->model.is_registered ? NULL : realpath(j->model.path, NULL);
        buf_add_text(&t->model_name, path ? path : j->model.id);
        return true;
    }
    if (!name || !*name)
        return fail_setup(e, "name the model, as in --model %s:NAME", provider_names[provider]);
    SCOPED(free_scoped) char *path = provider == PROVIDER_SCRIPT ? realpath(name, NULL) : NULL;
    buf_printf(&t->model_name, "%s:%s", provider_names[provider], path ? path : name);
    j->model = (struct model){
        text_format("%s", provider == PROVIDER_SCRIPT ? "script" : buf_text(&t->model_name)),
        text_format("%s", path ? path : name), .settings = j->app->config.settings
    };
    TRY(model_flags_apply(&j->model_flags, &j->model.settings, e));
    t->remote = (struct remote){ provider,
                                 j->model.name,
                                 t->policy.model.endpoint,
                                 t->policy.model.request_timeout_seconds,
                                 t->policy.model.max_response_bytes,
                                 .window = j->model.settings.ctx };
    return remote_open(&t->remote, e);
}

static bool read_text(struct job *j, struct err *e)
{
    struct buf *text = &j->task.text;
    if ((j->in_arguments = j->text))
        input_take_argument(j->text, text);
    else if (!isatty(STDIN_FILENO))
        TRY(input_read_all(text, e));
    return (slice_trim(buf_slice(text)).n ||
            fail_setup(e, "say what to do, with --task TEXT or on standard input")) &&
           session_check_text(buf_slice(text), "the task", e);
}

/* The first half of the JSON holds content, and so must be gone before the report is made. */
static bool show(struct job *j, bool worked, struct err *e)
{
    struct task *t = &j->task;
    SCOPED(node_free) struct node result = node_new();
    SCOPED(buf_free) struct buf patch = { 0 }, text = { 0 };
    put_text(result, "task_id", t->id.text);
    put_text(result, "outcome", "unfinished");
    worked = worked && task_conclude(t, &patch, result, e);
    if (!j->app->json) {
        SCOPED(json_free) yyjson_doc *frozen = node_freeze(result);
        return worked && agent_show_result(t, yyjson_doc_get_root(frozen), buf_slice(&patch), e);
    }
    put_node(result, "events", t->events);
    node_write_half(result, true, &text);
    return out_text(buf_slice(&text), worked ? e : &(struct err){ 0 }) && worked;
}

static bool work(struct job *j, struct err *e)
{
    struct task *t = &j->task;
    SCOPED(json_free) yyjson_doc *report = NULL;
    struct err failure = { 0 }, later;
    bool done =
        show(j, task_start_model(t, &j->model, j->in_arguments, &failure) && task_work(t, &failure),
             &failure);
    bool can_resume = !t->outcome && failure.cause != CAUSE_GONE;
    if (done && t->outcome && strcmp(t->outcome, "completed") != 0)
        done = t->limit ? fail(&failure, "the task stopped at %s before it was done", t->limit)
                        : fail(&failure, "the checks do not pass");
    if (!done)
        tell(TONE_BAD, "tacet: %s", failure.text);
    if (can_resume)
        tell(TONE_PLAIN, "tacet: to go on from here: tacet agent resume %.8s", t->id.text);
    /* A failure may name a path, which the report must not. */
    if (!task_end(t,
                  done ? NULL : &(struct err){ failure.kind, .text = "the task did not succeed" },
                  &report, &later)) {
        tell(TONE_BAD, "tacet: %s", later.text);
        failure = done ? later : failure;
        done = false;
    }
    app_seal(j->app);
    done =
        tell_verdict(yyjson_doc_get_root(report), false) ? done : fail(&failure, "the wipe failed");
    if (j->app->json) {
        SCOPED(node_free) struct node half = node_new();
        SCOPED(buf_free) struct buf text = { 0 };
        put_text(half, "error", done ? NULL : failure.text);
        put_copy(half, "report", yyjson_doc_get_root(report));
        node_write_half(half, false, &text);
        TRY(out_text(buf_slice(&text), e));
    }
    *e = (struct err){ .kind = failure.kind };
    return done;
}

static bool start(struct app *app, enum task_kind kind, struct err *e)
{
    SCOPED(job_free) struct job j = { .app = app };
    struct task *t = &j.task;
    struct retention retention = { RETAIN_FOR_DURATION, KEPT_MINUTES };
    return begin(&j, kind, false, e) &&
           kept_duration("--retain-for", j.retain_for, &retention, e) &&
           policy_load(&app->config, j.policy, &t->policy, e) && read_text(&j, e) &&
           task_open(t, j.workspace ? j.workspace : ".", e) &&
           (!j.output || export_check_path(&t->ws, j.output, false, &t->output, e)) &&
           choose_model(&j, e) && task_create(t, &j.model, retention, e) && work(&j, e);
}

bool agent_run(struct app *app, struct err *e)
{
    return start(app, TASK_RUN, e);
}

bool agent_inspect(struct app *app, struct err *e)
{
    return start(app, TASK_INSPECT, e);
}

static bool tell_ended(struct job *j, struct err *e)
{
    SCOPED(node_free) struct node result = node_new();
    put_text(result, "task_id", j->task.id.text);
    put_text(result, "outcome", j->task.outcome);
    tell(TONE_PLAIN, "tacet: task %.8s has already ended (%s); see 'tacet agent diff' and 'audit'",
         j->task.id.text, j->task.outcome);
    return !j->app->json || out_json(result, true, e);
}

bool agent_resume(struct app *app, struct err *e)
{
    SCOPED(job_free) struct job j = { .app = app };
    SCOPED(json_free) yyjson_doc *journal = NULL;
    struct task *t = &j.task;
    TRY(begin(&j, TASK_RUN, true, e) && resume_open(t, app->argv[0], &journal, e));
    if (t->outcome)
        return tell_ended(&j, e);
    yyjson_val *label = yyjson_arr_get_first(yyjson_doc_get_root(journal));
    const char *output = j.output ? j.output : json_text(label, "output");
    TRY(policy_load(&app->config, j.policy ? j.policy : json_text(label, "policy"), &t->policy,
                    e) &&
        task_open(t, json_text(label, "workspace"), e) &&
        (!*output || export_check_path(&t->ws, output, !j.output, &t->output, e)) &&
        choose_model(&j, e) && resume_replay(t, yyjson_doc_get_root(journal), e));
    json_free(&journal);
    task_describe(t, j.model.id, "unfinished");
    return work(&j, e);
}
