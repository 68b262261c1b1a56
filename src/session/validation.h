/* Sends random canaries through real sessions, and counts what each cleanup stage leaves. */
#pragma once

#include "session/session.h"

/* Fills `scorecard`, which is also kept and recorded. A gate that fails is not a failure here. */
MUST bool validation_run(struct vault *vault, const struct model *model, int64_t rounds, int wake,
                         void (*progress)(const char *label, uint64_t done, uint64_t total,
                                          bool bytes),
                         struct node scorecard, struct err *e);
