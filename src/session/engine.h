/* The controller's side of tacet-engine's chat role. */
#pragma once

#include "model/running.h"

/* What happens during an answer. */
struct listener {
    void *context;
    /* Always valid UTF-8. A failure cancels the answer. */
    bool (*text)(void *context, bool is_reasoning, struct slice text, struct err *e);
    /* These three may be NULL. */
    void (*reading)(void *context, uint64_t tokens_done, uint64_t tokens);
    void (*audit)(void *context, const char *operation, const char *details);
    void (*doubts)(void *context, yyjson_val *list);
};

enum finish { FINISH_STOP, FINISH_LENGTH, FINISH_WINDOW, FINISH_CANCELLED };
extern const char *const finish_names[];

/* Counts are by the model's own tokenizer. */
struct call {
    int64_t input_tokens, cached_tokens, system_tokens, dropped_turns;
    int64_t output_tokens, guessed_tokens, guessed_right_tokens, prompt_us, generation_us;
    int finish_reason;
};

bool call_was_cut(const struct call *call);
/* Adds the counts and times of `call` to `totals`. */
void calls_add(struct call *totals, const struct call *call);
void calls_write(const struct call *totals, struct node out);

/* Sets how the loaded model answers, and adds "default_system" to the description. */
MUST bool engine_configure(struct engine *engine, const struct settings *settings, struct err *e);
/* Sends a "prepare" request, with "messages" as in engine/history.h. `tokens` becomes a marker of
 * the last token ids. */
MUST bool engine_prepare(struct engine *engine, struct node request, struct call *call,
                         struct marker *tokens, struct err *e);
/* Sends a "generate" request, as in engine/chat.h, for what was prepared. A readable `wake` cancels
 * it, after which the engine is ready again. */
MUST bool engine_generate(struct engine *engine, struct node request,
                          const struct listener *listener, int wake, struct call *call,
                          struct err *e);
