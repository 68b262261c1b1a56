#include "os/recipe.h"

const char *const tier_names[] = { "auto", "bubblewrap", "landlock", NULL };
const char *const stop_names[] = {
    "", "time", "silence", "memory", "output", "disk", "pids", NULL
};

const struct field caps_fields[] = {
    { FIELD(struct caps, memory_bytes, FIELD_INT), .min = 1 << 20, .max = 1LL << 50 },
    { FIELD(struct caps, cpus, FIELD_REAL), .max = 4096 },
    { FIELD(struct caps, pids, FIELD_INT), .min = 1, .max = 1 << 20 },
    { FIELD(struct caps, wall_time_seconds, FIELD_INT), .min = 1, .max = 86400 },
    { FIELD(struct caps, max_combined_output_bytes, FIELD_INT), .min = 1, .max = 64 << 20 },
    { FIELD(struct caps, tmpfs_bytes, FIELD_INT), .min = 4096, .max = 1LL << 50 },
    { FIELD(struct caps, tier, FIELD_CHOICE), .choices = tier_names },
    { FIELD(struct caps, scratch, FIELD_TEXT) },
    { 0 },
};

#define PLAN(member, kind) FIELD(struct recipe_plan, member, kind)
const struct field recipe_plan_fields[] = {
    { PLAN(type, FIELD_TEXT) },
    { PLAN(root, FIELD_TEXT), .required = true },
    { PLAN(caps, FIELD_GROUP), .group = caps_fields },
    { PLAN(patience_ms, FIELD_INT), .max = INT32_MAX },
    { PLAN(argv, FIELD_ARRAY), .required = true },
    { PLAN(environment, FIELD_ARRAY) },
    { PLAN(readable, FIELD_ARRAY) },
    { PLAN(links, FIELD_OBJECT) },
    { PLAN(python_path, FIELD_ARRAY) },
    { PLAN(listing_bytes, FIELD_INT), .max = INT64_MAX },
    { PLAN(content_bytes, FIELD_INT), .max = INT64_MAX },
    { PLAN(has_cgroup, FIELD_BOOL) },
    { PLAN(must_copy, FIELD_BOOL) },
    { 0 },
};

#define RESULT(member, kind) FIELD(struct recipe_result, member, kind)
const struct field recipe_result_fields[] = {
    { RESULT(type, FIELD_TEXT) },
    { RESULT(exit_code, FIELD_INT), .max = 255 },
    { RESULT(stopped_by, FIELD_CHOICE), .choices = stop_names },
    { RESULT(run_us, FIELD_INT), .max = INT64_MAX },
    { RESULT(began_at, FIELD_INT), .max = INT64_MAX },
    { RESULT(output_bytes, FIELD_INT), .max = 64 << 20 },
    { RESULT(is_copy, FIELD_BOOL) },
    { RESULT(can_execute, FIELD_BOOL) },
    { 0 },
};
