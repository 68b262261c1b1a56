/* What this machine lets tacet promise, found by probing it. */
#pragma once

#include "base/json.h"

struct capability {
    const char *id;
    enum { CAPABILITY_ACTIVE, CAPABILITY_ABSENT, CAPABILITY_MISSING } status; /* see status_names */
    const char *evidence_level, *claim_boundary;
    const char *fix; /* unless active */
};

enum { CAPABILITIES = 8 };
/* "active"; "not_present" for what would add protection; "missing" for what a promise needs. */
extern const char *const capability_status_names[];

/* This process must be guarded. */
void capabilities_probe(struct capability out[CAPABILITIES]);
/* Sets "capabilities" in `matrix`. */
void capabilities_write(const struct capability list[CAPABILITIES], struct node matrix);
