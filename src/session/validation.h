/* Sends random canaries through real sessions, and counts what each cleanup stage leaves. */
#pragma once

#include "base/watcher.h"
#include "session/session.h"

enum { USUAL_ROUNDS = 3, MOST_ROUNDS = 1000 };

/* Fills `scorecard`, which is also kept and recorded. A gate that fails is not a failure here. */
MUST bool validation_run(struct vault *vault, const struct model *model, int64_t rounds, int wake,
                         struct watcher watcher, struct node scorecard, struct err *e);
