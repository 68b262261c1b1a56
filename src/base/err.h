/* Failures carry one message that names the cause. It never holds content. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#define MUST __attribute__((warn_unused_result))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define SCOPED(release) __attribute__((cleanup(release)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (!(call))                                                                               \
            return false;                                                                          \
    } while (0)

/* The values are the program's exit codes. */
enum failure { FAILED_WORK = 1, FAILED_SETUP = 2, FAILED_INTERRUPTED = 130 };

/* For callers that answer some failures in a way of their own. */
enum cause { CAUSE_OTHER, CAUSE_UNKNOWN, CAUSE_GONE, CAUSE_BUSY };

struct err {
    enum failure kind;
    char text[768];
    enum cause cause;
};

/* Each returns false, so that `return fail(...)` reads as one step. */
PRINTF(2, 3) bool fail(struct err *e, const char *format, ...);
/* The user must change a flag, a setting or the machine. */
PRINTF(2, 3) bool fail_setup(struct err *e, const char *format, ...);
/* Appends ": " and the text of errno, and leaves errno as it was. */
PRINTF(2, 3) bool fail_errno(struct err *e, const char *format, ...);
bool fail_interrupted(struct err *e);
PRINTF(3, 4) bool fail_because(enum cause cause, struct err *e, const char *format, ...);
/* Nothing has that name or id: a set-up failure. */
#define fail_unknown(...) fail_because(CAUSE_UNKNOWN, __VA_ARGS__)
/* It has expired, or been cleaned up. */
#define fail_gone(...) fail_because(CAUSE_GONE, __VA_ARGS__)
#define fail_busy(...) fail_because(CAUSE_BUSY, __VA_ARGS__)
/* Puts "FORMAT: " before the message already in `e`. */
PRINTF(2, 3) bool fail_within(struct err *e, const char *format, ...);
/* Keeps the message already in `e` and makes it a set-up failure. */
bool fail_as_setup(struct err *e);

#ifdef __clang_analyzer__ /* It does not look into variadic functions or other files. */
#define fail(...) (fail(__VA_ARGS__), false)
#define fail_setup(...) (fail_setup(__VA_ARGS__), false)
#define fail_because(...) (fail_because(__VA_ARGS__), false)
#define fail_errno(...) (fail_errno(__VA_ARGS__), false)
#define fail_within(...) (fail_within(__VA_ARGS__), false)
#define fail_as_setup(e) (fail_as_setup(e), false)
#define fail_interrupted(e) (fail_interrupted(e), false)
#endif
