#include "base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF(4, 0)
static void describe(struct err *e, enum failure kind, const char *cause, const char *format,
                     va_list args)
{
    struct err made = { .kind = kind };
    int n = vsnprintf(made.text, sizeof made.text, format, args);
    if (cause && n >= 0 && (size_t)n < sizeof made.text)
        snprintf(made.text + n, sizeof made.text - (size_t)n, ": %s", cause);
    *e = made;
}

#define DESCRIBE(kind, cause)                                                                      \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        describe(e, kind, cause, format, args);                                                    \
        va_end(args);                                                                              \
    } while (0)

bool(fail)(struct err *e, const char *format, ...)
{
    DESCRIBE(FAILED_WORK, NULL);
    return false;
}

bool(fail_setup)(struct err *e, const char *format, ...)
{
    DESCRIBE(FAILED_SETUP, NULL);
    return false;
}

bool(fail_errno)(struct err *e, const char *format, ...)
{
    int code = errno;
    DESCRIBE(FAILED_WORK, strerror(code));
    errno = code;
    return false;
}

bool(fail_within)(struct err *e, const char *format, ...)
{
    enum cause cause = e->cause;
    DESCRIBE(e->kind, e->text);
    e->cause = cause;
    return false;
}

bool(fail_because)(enum cause cause, struct err *e, const char *format, ...)
{
    DESCRIBE(cause == CAUSE_UNKNOWN ? FAILED_SETUP : FAILED_WORK, NULL);
    e->cause = cause;
    return false;
}

bool(fail_interrupted)(struct err *e)
{
    *e = (struct err){ FAILED_INTERRUPTED, .text = "interrupted" };
    return false;
}

bool(fail_as_setup)(struct err *e)
{
    e->kind = FAILED_SETUP;
    return false;
}
