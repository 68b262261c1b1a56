/* From a conversation to token ids. Only the template can make a control token: whatever a message
 * holds stays text. */
#pragma once

#include "engine/tokens.h"

struct message {
    const char *role;
    struct slice text;
};

struct template
{
    const struct llama_vocab *vocab;
    const char *source;       /* for libllama; NULL for the generic template */
    const char *stop;         /* text that ends an answer, or NULL */
    struct tokens delimiters; /* the special tokens that the template writes */
};

/* `name` is as in the config file. */
MUST bool template_open(struct template *out, const struct llama_model *model, const char *name,
                        struct err *e);
/* Its name among libllama's, or "generic". */
const char *template_name(const struct template *template);
/* The system prompt that the model's own template supplies when there is none, or an empty one. */
struct slice template_default_system(const struct template *template);
/* Replaces `out` with the messages and the opening of the assistant's answer. */
void template_apply(const struct template *template, const struct message *messages, size_t count,
                    struct tokens *out);
