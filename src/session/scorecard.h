/* The scorecards of `tacet validate`, kept for each model on each machine. */
#pragma once

#include "model/registry.h"

/* Stores a scorecard, and gives it `history`. */
MUST bool scorecard_keep(const char *state, const struct model *model, struct node scorecard,
                         struct err *e);
/* Sets `scorecards`, oldest first, and their `history`, which is null if there are none. */
MUST bool scorecard_list(const char *state, const struct model *model, struct node out,
                         struct err *e);
/* Sets `memory_validation` and `memory_validation_history` in a report. */
void scorecard_report(const char *state, const struct model *model, struct node report);
