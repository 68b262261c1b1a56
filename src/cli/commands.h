/* The commands that main.c lists. Each has a file of its own. */
#pragma once

#include "cli/command.h"

MUST bool command_run(struct app *app, struct err *e);

MUST bool command_chat(struct app *app, struct err *e);

MUST bool command_doctor(struct app *app, struct err *e);

extern const struct command model_commands[];
