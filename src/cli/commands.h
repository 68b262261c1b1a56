/* The commands that main.c lists. Each has a file of its own. */
#pragma once

#include "cli/command.h"

MUST bool command_run(struct app *app, struct err *e);
MUST bool command_chat(struct app *app, struct err *e);
MUST bool command_serve(struct app *app, struct err *e);
MUST bool command_proxy(struct app *app, struct err *e);
MUST bool command_doctor(struct app *app, struct err *e);
MUST bool command_validate(struct app *app, struct err *e);
MUST bool command_log_verify(struct app *app, struct err *e);
MUST bool command_log_export(struct app *app, struct err *e);
MUST bool command_context_replay(struct app *app, struct err *e);
MUST bool command_context_recordings(struct app *app, struct err *e);
MUST bool command_context_retain(struct app *app, struct err *e);
MUST bool command_context_cleanup(struct app *app, struct err *e);
MUST bool command_corpus_add(struct app *app, struct err *e);
MUST bool command_corpus_query(struct app *app, struct err *e);
MUST bool command_corpus_text(struct app *app, struct err *e);
MUST bool command_corpus_remove(struct app *app, struct err *e);
extern const struct command model_commands[], corpus_commands[], session_commands[],
    agent_commands[], vault_commands[], context_commands[], log_commands[];

/* The file of a --checkpoint flag. NULL leaves `out` empty. */
MUST bool log_read_checkpoint(const char *path, struct buf *out, struct err *e);
