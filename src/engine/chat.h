/* The state of the chat role, shared by the files that answer its requests. */
#pragma once

#include "engine/generate.h"
#include "engine/stream.h"
#include "engine/template.h"
#include "os/channel.h"

struct chat {
    struct channel *channel;
    struct load_plan plan;
    struct loaded loaded;
    struct template template;
    struct generator generator;
    /* The latest turn, which the live scan must find. */
    yyjson_doc *request;
    struct tokens prompt;
    size_t opening_tokens; /* those at its end that begin the answer */
    struct stream stream;
    yyjson_doc *configuration; /* owns the texts of the settings */
    int32_t threads;
    int64_t polled_at;
    bool cancelled;
};

/* Makes the context and what depends on it, unless they are there. */
MUST bool chat_open_context(struct chat *chat, struct err *e);
/* Whether the controller has cancelled, or gone, since the answer began. Cheap enough for every
 * node.
 */
bool chat_is_cancelled(void *chat);
/* Evaluates what the cache lacks of `prompt`, unless it is cancelled. */
MUST bool chat_read(struct chat *chat, const struct tokens *prompt, struct err *e);
/* Reads the prepared prompt and streams the answer. `request` may hold "stop" strings, "settings"
 * and a "grammar" for the first line. */
MUST bool chat_answer(struct chat *chat, yyjson_val *request, struct node reply, struct err *e);
/* For a request with "weigh", in place of an answer: sends the "doubts" that the model has about
 * that many bytes at the end of the opening. */
MUST bool chat_weigh(struct chat *chat, size_t bytes, struct err *e);
/* Applies one of the weaker cleanups that `tacet validate` compares with the full wipe. */
MUST bool chat_try_stage(struct chat *chat, yyjson_val *request, struct node reply, struct err *e);
