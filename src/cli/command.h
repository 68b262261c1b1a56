/* Commands and their flags are tables; one parser and one help printer serve them all. */
#pragma once

#include "config/config.h"

struct app {
    char **whole_argv;
    struct buf name; /* "tacet model pull" */
    const char *summary;
    char **argv; /* what follows the command's name; after app_begin(), its operands */
    int argc;
    const char *config_path;
    struct config config; /* loaded by app_begin() */
};

/* A table ends with { 0 }. A row has `run` or `subcommands`. */
struct command {
    const char *name, *summary;
    bool (*run)(struct app *app, struct err *e);
    const struct command *subcommands;
};

/* A table ends with { 0 }. A flag with `value_name` sets `*value`; one without sets `*present`. */
struct flag {
    const char *name, *value_name, *help;
    const char **value;
    bool *present;
};

struct usage {
    const char *operands; /* for the help: "NAME PATH..." */
    int least, most;
    const struct flag *flags; /* may be NULL; --config and --help are always there */
    bool leaves_state_alone;  /* skips the housekeeping, which may write */
};

/* Runs the command that the first word names. A failure with empty text has been explained. */
MUST bool command_dispatch(struct app *app, const struct command *commands, struct err *e);
/* Every command starts with this: it reads the flags and the config file. --help exits. */
MUST bool app_begin(struct app *app, const struct usage *usage, struct err *e);
/* A command calls this before it reads content or a passphrase. It may start the program again, to
 * get away from swap, so nothing that must happen only once can come before it. */
MUST bool app_protect(struct app *app, struct err *e);
/* A flag's value as a number. `text` may be NULL, which leaves `*out` alone. */
MUST bool flag_int(const char *name, const char *text, int64_t min, int64_t max, int64_t *out,
                   struct err *e);
