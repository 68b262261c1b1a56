/* A conversation in which the model chooses its own actions. */
#pragma once

#include "agent/task.h"

/* Starts one from the best generation. It lasts until the task is over, or the model is getting
 * nowhere. */
MUST bool dialogue_hold(struct task *t, struct err *e);
