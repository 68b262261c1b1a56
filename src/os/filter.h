/* A seccomp filter under construction. The first error is kept for filter_load(). */
#pragma once

#include <seccomp.h>

#include "base/err.h"

struct filter {
    scmp_filter_ctx rules;
    int error;
};

/* A call that this architecture lacks is passed over. `condition` may be NULL. */
void filter_add(struct filter *filter, uint32_t action, const char *call,
                const struct scmp_arg_cmp *condition);
/* `calls` ends with NULL. */
void filter_add_all(struct filter *filter, uint32_t action, const char *const *calls);
void filter_add_if(struct filter *filter, uint32_t action, const char *call, unsigned argument,
                   uint32_t mask, uint32_t value);
/* For open() and openat(), by their flags. */
void filter_add_if_opens(struct filter *filter, uint32_t action, uint32_t mask, uint32_t value);
/* Landlock does not see an open for neither reading nor writing, which serves for ioctl() and can
 * truncate. Before version 3 it also lets a reader truncate. */
void filter_refuse_unseen_opens(struct filter *filter);
/* Applies and frees it. `listener`, unless NULL, gets the descriptor for SCMP_ACT_NOTIFY. */
MUST bool filter_load(struct filter *filter, int *listener, struct err *e);
