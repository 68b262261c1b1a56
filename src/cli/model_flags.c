#include "cli/model_flags.h"

#include "cli/output.h"

/* Flags that override a key of the config file. */
static const struct {
    bool shapes_answer;
    const char *flag, *key, *value_name, *help;
} setting_flags[] = {
    { true, "max-tokens", "max_tokens", "N", "Cut an answer after N tokens" },
    { true, "temp", "temperature", "T",
      "Sampling temperature; 0 always takes the likeliest token" },
    { true, "seed", "seed", "N", "Make sampling repeatable" },
    { false, "ctx", "ctx", "N", "The window, in tokens" },
    { false, "gpu-layers", "gpu_layers", "N", "Layers to put on the GPU; 0 for none" },
    { false, "gpu-device", "gpu_device", "N", "Use only this GPU" },
    { false, "threads", "threads", "N", "Threads; one for each core by default" },
    { false, "chat-template", "chat_template", "NAME",
      "auto, generic, or one that llama.cpp knows" },
    { false, "kernels", "kernels", "SET", "auto, avx512, avx2 or library" },
};

void model_flags_add(struct model_flags *words, bool answers, struct flag *flags)
{
    flags_add(flags,
              (struct flag){ "model", "ID|FILE", "A model of 'tacet model list', or a GGUF file",
                             .value = &words->model });
    for (size_t i = 0; i < COUNT(setting_flags); i++)
        if (answers || !setting_flags[i].shapes_answer)
            flags_add(flags, (struct flag){ setting_flags[i].flag, setting_flags[i].value_name,
                                            setting_flags[i].help, .value = &words->settings[i] });
    if (answers)
        flags_add(flags, (struct flag){ "no-lookup", NULL, "Do not guess ahead from the prompt",
                                        .present = &words->no_lookup });
}

bool model_flags_resolve(const struct model_flags *words, const struct config *config,
                         const char *otherwise, struct model *out, struct err *e)
{
    TRY(model_resolve(config, words->model ? words->model : otherwise, out, e));
    if (config->llama_path)
        tell(TONE_DIM, "tacet: llama_path is not used, because the engine is built in");
    return model_flags_apply(words, &out->settings, e);
}

bool model_flags_apply(const struct model_flags *words, struct settings *settings, struct err *e)
{
    for (size_t i = 0; i < COUNT(setting_flags); i++) {
        SCOPED(free_scoped) char *label = text_format("--%s", setting_flags[i].flag);
        TRY(!words->settings[i] || schema_set(settings_fields, setting_flags[i].key,
                                              words->settings[i], label, settings, e));
    }
    settings->prompt_lookup &= !words->no_lookup;
    return true;
}
