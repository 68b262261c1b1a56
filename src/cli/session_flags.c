#include "cli/session_flags.h"

#include "cli/output.h"

/* Flags that override a key of the config file. */
static const struct {
    const char *flag, *key, *value_name, *help;
} setting_flags[] = {
    { "max-tokens", "max_tokens", "N", "Cut an answer after N tokens" },
    { "temp", "temperature", "T", "Sampling temperature; 0 always takes the likeliest token" },
    { "seed", "seed", "N", "Make sampling repeatable" },
    { "ctx", "ctx", "N", "The window, in tokens" },
    { "gpu-layers", "gpu_layers", "N", "Layers to put on the GPU; 0 for none" },
    { "gpu-device", "gpu_device", "N", "Use only this GPU" },
    { "threads", "threads", "N", "Threads; one for each core by default" },
    { "chat-template", "chat_template", "NAME", "auto, generic, or one that llama.cpp knows" },
    { "kernels", "kernels", "SET", "auto, avx512, avx2 or library" },
};

struct words {
    const char *model, *mode, *system, *stop, *settings[COUNT(setting_flags)];
    bool no_lookup;
};

static bool parse(struct app *app, bool one_shot, struct words *w, struct session_flags *out,
                  struct err *e)
{
    struct flag flags[32] = {
        { "model", "ID|FILE", "A model of 'tacet model list', or a GGUF file", .value = &w->model },
        { "mode", "MODE", "secure (the default), standard or air-gapped", .value = &w->mode },
        { "system", "TEXT", "The system prompt", .value = &w->system },
        { "stop", "TEXT", "End an answer before this text", .value = &w->stop },
        { "report", "FILE", "Write the privacy report there, as JSON", .value = &out->report },
        { "verbose", NULL, "Summarise the report, with speeds", .present = &out->verbose },
    };
    struct flag *next = flags;
    while (next->name)
        next++;
    if (one_shot) {
        *next++ = (struct flag){ "stdin", NULL, "Read the prompt from standard input",
                                 .present = &out->from_stdin };
        *next++ = (struct flag){ "json", NULL, "Print the answer and the report as JSON",
                                 .present = &out->json };
    }
    for (size_t i = 0; i < COUNT(setting_flags); i++)
        *next++ = (struct flag){ setting_flags[i].flag, setting_flags[i].value_name,
                                 setting_flags[i].help, .value = &w->settings[i] };
    *next++ = (struct flag){ "no-lookup", NULL, "Do not guess ahead from the prompt",
                             .present = &w->no_lookup };
    return app_begin(
        app,
        &(struct usage){ one_shot ? "[PROMPT]" : NULL, 0, one_shot ? INT32_MAX : 0, flags, true },
        e);
}

/* Moves an argument into `out`, so that ps stops showing it. */
static void take_argument(const char *argument, struct buf *out, struct session_plan *plan)
{
    if (!argument)
        return;
    buf_add_text(out, out->n ? " " : "");
    buf_add_text(out, argument);
    explicit_bzero((char *)argument, strlen(argument));
    plan->in_arguments = true;
}

static bool apply_settings(const struct words *w, struct settings *settings, struct err *e)
{
    for (size_t i = 0; i < COUNT(setting_flags); i++) {
        SCOPED(free_scoped) char *label = text_format("--%s", setting_flags[i].flag);
        TRY(!w->settings[i] ||
            schema_set(settings_fields, setting_flags[i].key, w->settings[i], label, settings, e));
    }
    settings->prompt_lookup &= !w->no_lookup;
    return true;
}

bool session_flags_read(struct app *app, bool one_shot, struct session_flags *out, struct err *e)
{
    static const struct field mode_field[] = { { "mode", FIELD_CHOICE, .choices = mode_names },
                                               { 0 } };
    struct words w = { 0 };
    TRY(parse(app, one_shot, &w, out, e));
    int mode = app->config.default_mode;
    TRY(!w.mode || schema_set(mode_field, "mode", w.mode, "--mode", &mode, e));
    TRY(app_protect(app, e));

    out->plan =
        (struct session_plan){ &app->config, &out->model, (enum mode)mode, .stops = out->stops };
    for (int i = 0; i < app->argc; i++)
        take_argument(app->argv[i], &out->prompt, &out->plan);
    take_argument(w.system, &out->system, &out->plan);
    take_argument(w.stop, &out->stop, &out->plan);
    out->stops[0] = w.stop ? buf_text(&out->stop) : NULL;

    TRY(model_resolve(&app->config, w.model, &out->model, e));
    if (w.system)
        out->model.settings.system = buf_text(&out->system);
    if (app->config.llama_path)
        tell(TONE_DIM, "tacet: llama_path is not used, because the engine is built in");
    return apply_settings(&w, &out->model.settings, e);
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
    model_free(&flags->model);
}
