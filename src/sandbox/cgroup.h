/* A cgroup for one recipe, beside this process's own, where their parent is delegated. */
#pragma once

#include "os/recipe.h"

struct cgroup {
    char *path;    /* NULL if there is none */
    int processes; /* whoever writes "0" here joins it */
};

struct cgroup cgroup_make(const struct caps *caps);
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
/* Kills what is in it first. */
void cgroup_remove(struct cgroup *cgroup);
