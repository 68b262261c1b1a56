/* engine_logits MODEL KERNELS TEXT: writes the logits that follow TEXT, as raw floats. */
#include "engine/generate.h"

int main(int argc, char **argv)
{
    struct load_plan plan = { .model = argv[1],
                              .available_memory = INT64_MAX,
                              .settings = default_settings };
    static struct loaded loaded;
    static struct generator generator;
    static struct tokens prompt;
    struct err e = { .text = "usage: engine_logits MODEL KERNELS TEXT" };
    plan.settings.threads = 2;
    plan.settings.ctx = 1024;
    if (argc != 4 ||
        !schema_set(settings_fields, "kernels", argv[2], "KERNELS", &plan.settings, &e) ||
        !loader_open(&plan, &loaded, &e) ||
        !loader_make_context(&plan, llama_context_default_params(), &loaded, &e)) {
        fprintf(stderr, "%s\n", e.text);
        _Exit(2);
    }
    generator_open(&generator, &loaded, &plan.settings);
    tokens_add_text(&prompt, loaded.vocab, slice_of(argv[3]), true);
    if (generator_read(&generator, &prompt) != STEP_DONE)
        _Exit(1);
    fwrite(llama_get_logits_ith(loaded.context, -1), sizeof(float),
           (size_t)llama_vocab_n_tokens(loaded.vocab), stdout);
    _Exit(fflush(stdout));
}
