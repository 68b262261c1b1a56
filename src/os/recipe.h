/* What the controller and tacet-warden say to each other. The controller sends a plan, then the
 * listing and the contents as bytes, and the cgroup if it has one. The warden replies with a result
 * and then the output, or with an error if the recipe never began. Hanging up ends the recipe. */
#pragma once

#include "base/schema.h"

enum { WARDEN_CHANNEL_FD = 3 };
enum tier { TIER_AUTO, TIER_BUBBLEWRAP, TIER_LANDLOCK };
extern const char *const tier_names[];

/* For all the processes of a recipe together. */
struct caps {
    int64_t memory_bytes, pids, wall_time_seconds, max_combined_output_bytes, tmpfs_bytes;
    double cpus;
    int tier;
    const char *scratch; /* where Landlock's copy goes; NULL for a folder in memory */
};
extern const struct field caps_fields[];

/* The listing has a text for each path, led by one of these. A written file's goes on with "MODE
 * SIZE ". */
enum { LISTED_HIDDEN = 'h', LISTED_DEPENDENCY = 'd', LISTED_WRITTEN = 'w' };

struct recipe_plan {
    const char *type, *root;
    struct caps caps;
    int64_t patience_ms; /* how long it may compute without printing or starting anything; 0 for as
                            long as it may run */
    yyjson_val *argv, *environment;
    yyjson_val *readable;    /* absolute paths outside the project, without links */
    yyjson_val *links;       /* an object: other names, and the paths that they stand for */
    yyjson_val *python_path; /* relative to the project */
    int64_t listing_bytes, content_bytes;
    bool has_cgroup, must_copy;
};
extern const struct field recipe_plan_fields[];

enum stop { STOP_NONE, STOP_TIME, STOP_SILENCE, STOP_MEMORY, STOP_OUTPUT, STOP_DISK, STOP_PIDS };
extern const char *const stop_names[];

struct recipe_result {
    const char *type;
    int64_t exit_code; /* 128 and the signal's number, if one ended it */
    int stopped_by;
    int64_t run_us, output_bytes;
    int64_t began_at;          /* by monotonic_us(), once it was confined */
    bool is_copy, can_execute; /* of the tree that it ran in */
};
extern const struct field recipe_result_fields[];
