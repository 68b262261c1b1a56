/* An edit under way. Nothing of it is seen until workspace_commit() takes its changes, so an edit
 * of many files is all or nothing. */
#pragma once

#include "workspace/workspace.h"

/* Set `ws`, and leave the rest as { 0 }. */
struct draft {
    struct workspace *ws;
    struct buf changes; /* a struct change * for each file */
};

/* Paths are as a model gave them, and texts are as in view.h. */
MUST bool draft_write(struct draft *d, struct slice path, struct slice content, struct err *e);
MUST bool draft_replace(struct draft *d, struct slice path, struct slice old, struct slice new,
                        struct err *e);
MUST bool draft_delete(struct draft *d, struct slice path, struct err *e);
MUST bool draft_apply(struct draft *d, struct slice patch, struct err *e);
/* Makes the patches. Fails if it changes nothing, touches a secret, or outgrows the workspace's
 * limits. */
MUST bool draft_finish(struct draft *d, struct err *e);
void draft_free(struct draft *d);
