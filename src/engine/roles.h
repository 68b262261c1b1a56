/* The jobs that tacet-engine does, each in a process of its own. See os/worker_side.h. */
#pragma once

#include "os/worker_side.h"

MUST bool role_chat(struct channel *channel, yyjson_val *plan, struct err *e);
/* Counts the tokens of texts, and turns texts into vectors. */
MUST bool role_embed(struct channel *channel, yyjson_val *plan, struct err *e);
/* Imports safetensors. `files` maps a repository's names to paths, and `weights` lists those that
 * hold tensors; without it the settings are only checked. `output` and `scratch` lie in `folder`.
 * Sends "converting" and "quantizing" with `done` and `total`, then "done". */
MUST bool role_import(struct channel *channel, yyjson_val *plan, struct err *e);
/* Checks the GGUF file at `path`, if the plan has one, and answers with facts about it. */
MUST bool role_inspect(struct channel *channel, yyjson_val *plan, struct err *e);
