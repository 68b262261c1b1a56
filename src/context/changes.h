/* What has changed since a conversation's call before: drift, events and findings. */
#pragma once

#include "context/profile.h"

/* What is remembered from call to call, beside the skeleton. Starts as { 0 }. */
struct memory {
    int64_t calls, messages;
    uint64_t outline;
    int64_t system_changes; /* in a row */
    bool outline_held;      /* through the last of them */
    bool was_partial, is_looping;
    bool told_of_nonce, told_of_unused_tools, told_of_idle_cache;
};

/* Adds to the profile's `health`. `origins` is from skeleton_match(). Returns the tokens that begin
 * both calls alike. */
int64_t changes_put(const struct profile *now, const struct skeleton *earlier,
                    int64_t earlier_tokens, const uint32_t *origins, struct memory *memory);
/* Appends to `health.findings`. A negative member of `spot` is left out. */
void changes_put_finding(struct node health, const char *kind, struct spot spot);
