/* Commands and their flags are tables; one parser and one help printer serve them all. */
#pragma once

#include "vault/retention.h"

enum { MOST_FLAGS = 40 };

struct app {
    char **whole_argv;
    struct buf name; /* "tacet model pull" */
    const char *summary;
    char **argv; /* what follows the command's name; after app_begin(), its operands */
    int argc;
    const char *config_path;
    mode_t users_umask; /* as it was when the program started */
    /* Set by app_begin(). */
    bool json;
    struct config config;
    struct ledger ledger;
    struct vault vault;
    struct tallies tidied;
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
    struct buf *values; /* in place of `value`, for one that may be repeated: a list of texts */
};

struct usage {
    const char *operands; /* for the help: "NAME PATH..." */
    int least, most;
    const struct flag *flags; /* may be NULL; --config and --help are always there */
    bool leaves_state_alone;  /* skips app_tidy(), which may write */
    bool takes_json;
};

/* Runs the command that the first word names. A failure with empty text has been explained. */
MUST bool command_dispatch(struct app *app, const struct command *commands, struct err *e);
/* Every command starts with this: it reads the flags and the config file. --help exits. */
MUST bool app_begin(struct app *app, const struct usage *usage, struct err *e);
/* Cleans up what has expired and what a crash left. A failure is told, and stops nothing. */
void app_tidy(struct app *app);
/* Signs what this process has added to the ledger. A failure is told. */
void app_seal(struct app *app);
void app_free(struct app *app);
/* Appends to a table of MOST_FLAGS. */
void flags_add(struct flag *flags, struct flag flag);
/* A command calls this before it reads content or a passphrase. It may start the program again, to
 * get away from swap, so nothing that must happen only once can come before it. */
MUST bool app_protect(struct app *app, struct err *e);
/* A flag's value as a number. `text` may be NULL, which leaves `*out` alone. */
MUST bool flag_int(const char *name, const char *text, int64_t min, int64_t max, int64_t *out,
                   struct err *e);
