/* An agent's task on the terminal. */
#pragma once

#include "agent/task.h"

/* It can ask only if there is a terminal. */
struct console agent_console(void);
/* Shows what task_conclude() gave. The patch goes to standard output if it went to no file. */
MUST bool agent_show_result(const struct task *t, yyjson_val *result, struct slice patch,
                            struct err *e);
void agent_show_warnings(yyjson_val *described);
