/* What a session's engine has said of itself. */
#pragma once

#include "session/session.h"

/* Sets `resolved_template` and `context_window`, for a session that has started. */
void session_write_facts(const struct session *session, struct node out);
