/* What the files of `tacet agent` share. */
#pragma once

#include "cli/command.h"

struct flag agent_policy_flag(const char **value);
struct flag agent_workspace_flag(const char **value);

MUST bool agent_run(struct app *app, struct err *e);
MUST bool agent_inspect(struct app *app, struct err *e);
MUST bool agent_resume(struct app *app, struct err *e);

MUST bool agent_init(struct app *app, struct err *e);
MUST bool agent_dry_run(struct app *app, struct err *e);
MUST bool agent_sandbox_run(struct app *app, struct err *e);
