/* tacet-warden runs one recipe: it stages the edited project, starts the recipe confined, watches
 * all its processes, and leaves nothing behind. os/recipe.h has its protocol. */
#pragma once

#include <sys/types.h>

#include "os/confine.h"
#include "os/recipe.h"

enum { NOBODY = 65534 };
/* The descriptors of the process that becomes the recipe. It sends a descriptor on the first once
 * it is confined. */
enum { ENTER_READY_FD = 3, ENTER_PROGRAM_FD, ENTER_CGROUP_FD, ENTER_RULES_FD, ENTER_FDS };

/* Starts as { 0 }, but for the descriptors. */
struct job {
    struct recipe_plan plan;
    struct buf listing, contents;
    int project, cgroup;
    struct ruleset rules; /* of the Landlock tier */
    uid_t user;           /* who the recipe will be */
    gid_t group;
    char *stage; /* holds tree/, and the recipe's home and temporary files */
    int stage_fd;
    int64_t staged_bytes;
    struct buf command, environment; /* lists of texts */
    bool must_pass_folders;          /* only root can reach something that the recipe needs */
    struct recipe_result result;
    struct buf output;
};

/* Each tier makes the stage, and sets `command` to what leads up to the recipe's own words. */
MUST bool bubblewrap_prepare(struct job *job, struct err *e);
MUST bool landlock_prepare(struct job *job, struct err *e);
void landlock_remove_stage(struct job *job);

/* Adds to `command` the program that confines itself, with the caps. */
void enter_add_command(struct job *job);
/* That program. Its words are the tier and the caps as one, and then the recipe's. */
_Noreturn void enter_main(char **words);
/* As a shell gives it, for a status from wait(). */
int exit_code_of(int status);

/* Starts the recipe, and returns when none of its processes is left. Fails if it never began. */
MUST bool watch_recipe(struct job *job, struct err *e);
