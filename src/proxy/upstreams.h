/* Where requests go. */
#pragma once

#include "config/config.h"

struct upstream {
    char name[UPSTREAM_NAME_LIMIT + 1]; /* empty if it takes every request */
    struct base_url url;
};

/* The functions take a buf of them, which starts as { 0 }. */

/* The built-in ones, and those of the config file. */
void upstreams_add_named(struct buf *all, const struct config *config);
/* Replaces one of that name. */
MUST bool upstreams_set(struct buf *all, const char *name, const char *url, struct err *e);
/* Removes the name from the front of `target`. NULL if none has it. */
const struct upstream *upstreams_route(const struct buf *all, struct slice *target);
/* Fails if one of them is this port of this machine, which would send requests round for ever. */
MUST bool upstreams_avoid(const struct buf *all, int port, struct err *e);
/* Appends the target as the upstream is to get it. */
void upstream_add_target(const struct upstream *upstream, struct slice target, struct buf *out);

/* A provider goes on to wherever the environment would have sent its clients. */
MUST bool upstreams_follow_environment(struct buf *all, struct err *e);
/* This process's environment, as a list of pointers, with those variables at a proxy on `port`. */
struct buf upstreams_environment(const struct buf *all, int port);
void upstreams_environment_free(struct buf *environment);
