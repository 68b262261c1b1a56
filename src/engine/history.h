/* Choosing how much of a conversation the model sees. */
#pragma once

#include "base/settings.h"
#include "engine/template.h"

struct fitted {
    size_t dropped_turns;
    size_t system_tokens;
};

/* `messages` is a list of {role, content}: perhaps a system message, earlier turns in pairs, and
 * the new prompt. Replaces `prompt` with their tokens, less the oldest turns if those are over the
 * budget, the turn limit or the window. Fails when the new prompt alone is too long. */
MUST bool history_fit(const struct template *template, const struct settings *settings,
                      size_t window, yyjson_val *messages, struct tokens *prompt,
                      struct fitted *out, struct err *e);
