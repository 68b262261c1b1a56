/* The jobs that tacet-engine does, each in a process of its own. See os/worker_side.h. */
#pragma once

#include "os/worker_side.h"

MUST bool role_chat(struct channel *channel, yyjson_val *plan, struct err *e);
/* Checks the GGUF file at `path`, if the plan has one, and answers with facts about it. */
MUST bool role_inspect(struct channel *channel, yyjson_val *plan, struct err *e);
