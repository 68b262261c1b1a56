#include "cli/session_flags.h"

#include <unistd.h>

#include "cli/documents.h"
#include "cli/input.h"
#include "cli/kept.h"
#include "cli/model_flags.h"
#include "cli/output.h"

struct words {
    const char *mode, *system, *stop, *retain_for, *resume, *corpus, *top_k;
    struct model_flags model;
};

static bool parse(struct app *app, bool one_shot, struct words *w, struct session_flags *out,
                  struct err *e)
{
    struct flag flags[MOST_FLAGS] = {
        { "mode", "MODE", "secure (the default), standard or air-gapped", .value = &w->mode },
        { "persistent", NULL, "In standard mode: keep the transcript, encrypted",
          .present = &out->plan.persistent },
        { "retain-for", "TIME", "With --persistent: destroy it after 90m, 12h, 7d...",
          .value = &w->retain_for },
        { "resume", "ID", "Continue a retained session", .value = &w->resume },
        { "corpus", "NAME|PATH", "Answer from a corpus, or from a file or folder",
          .value = &w->corpus },
        { "top-k", "N", "Passages to show the model; 6 by default", .value = &w->top_k },
        { "system", "TEXT", "The system prompt", .value = &w->system },
        { "stop", "TEXT", "End an answer before this text", .value = &w->stop },
        { "report", "FILE", "Write the privacy report there, as JSON", .value = &out->report },
        { "verbose", NULL, "Summarise the report, with speeds", .present = &out->verbose },
    };
    if (one_shot)
        flags_add(flags, (struct flag){ "stdin", NULL, "Read the prompt from standard input",
                                        .present = &out->from_stdin });
    model_flags_add(&w->model, true, flags);
    TRY(app_begin(app,
                  &(struct usage){ one_shot ? "[PROMPT]" : NULL, 0, one_shot ? INT32_MAX : 0, flags,
                                   true, one_shot },
                  e));
    out->json = app->json;
    return true;
}

static void take_argument(const char *argument, struct buf *out, struct session_plan *plan)
{
    if (!argument)
        return;
    input_take_argument(argument, out);
    plan->in_arguments = true;
}

/* A name comes before a path. A resumed session goes on with its own corpus while that is there. */
static bool choose_corpus(struct app *app, const struct words *w, struct session_flags *out,
                          struct err *e)
{
    size_t used = BUF_COUNT(&out->resumed.corpora, struct uuid);
    const char *wanted = w->corpus || !used
                             ? w->corpus
                             : BUF_ITEMS(&out->resumed.corpora, struct uuid)[used - 1].text;
    int64_t top_k = USUAL_TOP_K;
    TRY(flag_int("--top-k", w->top_k, 1, MOST_TOP_K, &top_k, e));
    if (!wanted || !*wanted)
        return true;
    out->plan.top_k = (size_t)top_k;
    corpus_init(&out->corpus, &app->config, &app->vault);
    bool exists = w->corpus && access(wanted, F_OK) == 0;
    if ((exists && strchr(wanted, '/')) || !corpus_open(&out->corpus, wanted, e)) {
        if (!w->corpus && (e->cause == CAUSE_GONE || e->cause == CAUSE_UNKNOWN)) {
            tell(TONE_WARNING, "tacet: the corpus that this session answered from is gone");
            return true;
        }
        if (!exists && e->cause == CAUSE_UNKNOWN)
            return fail_setup(e,
                              "--corpus names no corpus, file or folder; see 'tacet corpus list'");
        TRY(exists && (strchr(wanted, '/') || e->cause == CAUSE_UNKNOWN));
        if (document_is_stdin(wanted) && (!out->prompt.n || out->from_stdin))
            return fail_setup(e, "standard input holds the document, so the question must be an "
                                 "argument of 'tacet run'");
        out->corpus_path = wanted;
    }
    out->plan.corpus = &out->corpus;
    return true;
}

static bool choose_storage(const struct app *app, const struct words *w, struct session_plan *plan,
                           struct err *e)
{
    static const struct field mode_field[] = { { "mode", FIELD_CHOICE, .choices = mode_names },
                                               { 0 } };
    int mode = w->resume ? MODE_STANDARD : app->config.default_mode;
    TRY(!w->mode || schema_set(mode_field, "mode", w->mode, "--mode", &mode, e));
    plan->mode = (enum mode)mode;
    if (w->retain_for && (w->resume || !plan->persistent))
        return fail_setup(
            e, "--retain-for is for a new session with --persistent; see 'tacet session retain'");
    plan->persistent |= w->resume != NULL;
    return kept_duration("--retain-for", w->retain_for, &plan->retention, e) &&
           session_plan_check(plan, e);
}

bool session_flags_read(struct app *app, bool one_shot, struct session_flags *out, struct err *e)
{
    struct words w = { 0 };
    out->plan = (struct session_plan){ &app->vault, &out->model, .stops = out->stops };
    TRY(parse(app, one_shot, &w, out, e) && choose_storage(app, &w, &out->plan, e) &&
        app_protect(app, e));
    for (int i = 0; i < app->argc; i++)
        take_argument(app->argv[i], &out->prompt, &out->plan);
    take_argument(w.system, &out->system, &out->plan);
    take_argument(w.stop, &out->stop, &out->plan);
    out->stops[0] = w.stop ? buf_text(&out->stop) : NULL;

    if (out->plan.mode != MODE_AIR_GAPPED)
        app_tidy(app);
    out->plan.resumed = w.resume ? &out->resumed : NULL;
    TRY(!w.resume || retained_read(&app->vault, w.resume, &out->resumed, e));
    TRY(model_flags_resolve(&w.model, &app->config, buf_text(&out->resumed.model), &out->model, e));
    if (w.system)
        out->model.settings.system = buf_text(&out->system);
    return choose_corpus(app, &w, out, e);
}

void session_flags_forget(struct session_flags *flags)
{
    flags->model.settings.system = flags->stops[0] = NULL;
    buf_free(&flags->prompt);
    buf_free(&flags->system);
    buf_free(&flags->stop);
}

void session_flags_free(struct session_flags *flags)
{
    session_flags_forget(flags);
    corpus_close(&flags->corpus);
    retained_close(&flags->resumed);
    model_free(&flags->model);
}
