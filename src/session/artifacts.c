#include "session/artifacts.h"

#include <fts.h>
#include <sys/stat.h>

/* File times come from a clock that lags by up to a tick. */
enum { MOST_LISTED = 16, CLOCK_TICK_MS = 10 };

int64_t artifacts_scan(const char *folder, int64_t since_ms, struct node list)
{
    FTS *walk = fts_open((char *[]){ (char *)folder, NULL },
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    int64_t count = 0;
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F)
            continue;
        struct timespec changed = entry->fts_statp->st_ctim;
        if (changed.tv_sec * 1000 + changed.tv_nsec / 1000000 + CLOCK_TICK_MS < since_ms ||
            count++ >= MOST_LISTED)
            continue;
        /* The state folder's own subfolders say what a file is: ledger, vault, models. */
        const FTSENT *top = entry;
        while (top->fts_level > 1)
            top = top->fts_parent;
        struct node row = put_object(list, NULL);
        put_text(row, "path", entry->fts_path);
        put_text(row, "kind", top == entry ? "file" : top->fts_name);
        put_int(row, "size_bytes", entry->fts_statp->st_size);
    }
    if (walk)
        fts_close(walk);
    return count;
}
