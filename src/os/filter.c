#include "os/filter.h"

#include <fcntl.h>
#include <stddef.h>

void filter_add(struct filter *filter, uint32_t action, const char *call,
                const struct scmp_arg_cmp *condition)
{
    int number = seccomp_syscall_resolve_name(call);
    if (number >= 0 && !filter->error)
        filter->error =
            seccomp_rule_add_array(filter->rules, action, number, condition != NULL, condition);
}

void filter_add_all(struct filter *filter, uint32_t action, const char *const *calls)
{
    for (; *calls; calls++)
        filter_add(filter, action, *calls, NULL);
}

void filter_add_if(struct filter *filter, uint32_t action, const char *call, unsigned argument,
                   uint32_t mask, uint32_t value)
{
    filter_add(filter, action, call,
               &(struct scmp_arg_cmp){ argument, SCMP_CMP_MASKED_EQ, mask, value });
}

void filter_add_if_opens(struct filter *filter, uint32_t action, uint32_t mask, uint32_t value)
{
    filter_add_if(filter, action, "open", 1, mask, value);
    filter_add_if(filter, action, "openat", 2, mask, value);
}

void filter_refuse_unseen_opens(struct filter *filter)
{
    filter_add_if_opens(filter, SCMP_ACT_ERRNO(EPERM), O_ACCMODE, O_ACCMODE);
    filter_add_if_opens(filter, SCMP_ACT_ERRNO(EPERM), O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY);
}

bool filter_load(struct filter *filter, int *listener, struct err *e)
{
    /* Without this, some kernels also turn speculative execution off, at a large cost. */
    seccomp_attr_set(filter->rules, SCMP_FLTATR_CTL_SSB, 1);
    errno = -(filter->error ? filter->error : seccomp_load(filter->rules));
    bool loaded = !errno || fail_errno(e, "the kernel refused a seccomp filter");
    if (loaded && listener)
        *listener = seccomp_notify_fd(filter->rules);
    seccomp_release(filter->rules);
    return loaded;
}
