/* Ending an engine and measuring what is left, there and in this process. */
#pragma once

#include "os/evidence.h"
#include "os/vram.h"
#include "session/engine.h"

/* The first turn's markers and the latest turn's each take one slot of every kind. */
enum marker_kind { MARK_PROMPT, MARK_ANSWER, MARK_TOKENS, MARK_PASSAGE, MARK_KINDS };
extern const char *const marker_kind_names[];

/* The chats and requests in a process that serves several. The one that is ending counts as one. */
struct company {
    _Atomic int64_t present, departures;
};

void company_count(struct company *company, int change);
/* Searches this process. `company` is NULL when it does nothing else. */
struct scan company_scan(const struct company *company, const struct markers *markers);

struct ending {
    bool started, loaded; /* the engine's process, and its model */
    pid_t pid;
    int status;
    struct evidence engine;
    int64_t seccomp_mode, resident_bytes, peak_resident_bytes; /* -1 when it had already gone */
    uint64_t kv_bytes, compute_bytes, keeper_bytes;            /* of those wiped */
    enum swap_cover swap;                                      /* the engine's */
    bool released; /* the kernel has the wiped pages back */
    struct {
        bool used, cleared;
        int64_t buffers, buffers_that_held_data, bytes_cleared, bytes_read_back_zero;
    } gpu;
    struct vram vram;
    struct wipes helpers; /* the workers that read and embedded documents */
    bool is_errand;       /* there was no engine to chat with */

    bool is_outside; /* the model ran on another server */
    bool is_task;    /* of the agent */
    bool marked[MARKERS_MOST];
    struct scan controller_live, controller_after;
    uint64_t controller_bytes_wiped;
    bool had_company;    /* others were there during the second scan */
    bool in_environment; /* the prompt was also in an environment variable */
};

/* Searches the live engine and this process, then has the engine wiped and reads it back. */
void ending_wipe_engine(struct engine *engine, const struct markers *markers,
                        const struct company *company, struct ending *out);
/* Once this process has freed all content: searches it again, and wipes the markers. */
void ending_check_controller(struct markers *markers, const struct company *company,
                             struct ending *out);
