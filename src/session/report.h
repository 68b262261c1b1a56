/* The privacy report. It holds no content; docs/report.md describes each key. */
#pragma once

#include "model/registry.h"
#include "session/grounding.h"
#include "session/verdict.h"

enum { REPORT_FORMAT = 1 };

struct report_facts {
    const char *session_id, *mode, *state_folder;
    int64_t started_at, ended_at;
    const struct model *model;
    const struct engine *engine;
    const struct ending *ending;
    const struct grounding *grounding;
    bool in_arguments;
    int64_t turns;
    struct call totals;
    const struct err *failure; /* what ended the session, or NULL */
};

/* The report of a session that stored nothing, for node_free(). */
struct node report_build(const struct report_facts *facts);
/* Names the record that holds the report. */
void report_put_mark(struct node report, int64_t seq, const char *hash);
