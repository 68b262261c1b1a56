/* The command line of `run` and `chat`. */
#pragma once

#include "cli/command.h"
#include "session/session.h"

/* Starts as { 0 }. */
struct session_flags {
    struct session_plan plan;
    const char *report, *corpus_path;
    bool from_stdin, json, verbose;
    struct buf prompt; /* if one was given as an argument */

    struct model model;
    struct retained resumed;
    struct corpus corpus;
    struct buf system, stop;
    const char *stops[2];
};

/* Also guards this process, and blanks the arguments that are content. */
MUST bool session_flags_read(struct app *app, bool one_shot, struct session_flags *out,
                             struct err *e);
/* Frees the content. */
void session_flags_forget(struct session_flags *flags);
void session_flags_free(struct session_flags *flags);
