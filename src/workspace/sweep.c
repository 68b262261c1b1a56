#include "workspace/sweep.h"

#include <stdatomic.h>

#include "os/guard.h"
#include "os/machine.h"
#include "workspace/view.h"

enum { MOST_THREADS = 16, FILES_FOR_A_THREAD = 256, FILES_AT_A_TIME = 32, LONGEST_LINE = 300 };

struct sweep {
    const struct workspace *ws;
    const struct buf *paths;
    void (*visit)(void *context, size_t index, const char *path, struct slice raw);
    void *context;
    _Atomic size_t next;
};

static void work(struct sweep *s)
{
    SCOPED(buf_free) struct buf raw = { 0 };
    struct err ignored;
    size_t count = BUF_COUNT(s->paths, char *);
    for (size_t from; (from = atomic_fetch_add(&s->next, FILES_AT_A_TIME)) < count;) {
        for (size_t i = from; i < count && i < from + FILES_AT_A_TIME; i++) {
            const char *path = BUF_ITEMS(s->paths, const char *)[i];
            if (workspace_read_raw(s->ws, path, &raw, &ignored) && !view_is_binary(buf_slice(&raw)))
                s->visit(s->context, i, path, buf_slice(&raw));
        }
    }
}

static void *work_and_scrub(void *sweep)
{
    work(sweep);
    scrub_stack();
    scrub_registers();
    return NULL;
}

void sweep_files(const struct workspace *ws, const struct buf *paths,
                 void (*visit)(void *context, size_t index, const char *path, struct slice raw),
                 void *context)
{
    struct sweep s = { ws, paths, visit, .context = context };
    pthread_t threads[MOST_THREADS];
    size_t started = 0, wanted = BUF_COUNT(paths, char *) / FILES_FOR_A_THREAD;
    size_t others = wanted ? (size_t)machine_cores() - 1 : 0;
    while (started < wanted && started < others && started < MOST_THREADS &&
           pthread_create(&threads[started], NULL, work_and_scrub, &s) == 0)
        started++;
    work(&s);
    while (started)
        pthread_join(threads[--started], NULL);
}

struct search {
    struct slice query;
    bool *has;        /* for each file */
    bool wants_masks; /* which no file has until it is masked */
};

static void look(void *context, size_t index, const char *path, struct slice raw)
{
    (void)path;
    struct search *s = context;
    s->has[index] = s->wants_masks || slice_find(raw, s->query) < raw.n;
}

bool sweep_search(struct workspace *ws, const char *folder, struct slice query, size_t most,
                  struct buf *out)
{
    SCOPED(buf_free) struct buf paths = { 0 }, view = { 0 };
    workspace_list(ws, folder, &paths);
    SCOPED(free_scoped) bool *has = must_have(calloc(BUF_COUNT(&paths, char *) + 1, sizeof *has));
    sweep_files(ws, &paths, look,
                &(struct search){ query, has, slice_starts(query, slice_of("__SECRET_")) });
    for (size_t i = 0; i < BUF_COUNT(&paths, char *); i++) {
        const char *path = BUF_ITEMS(&paths, const char *)[i];
        if (!has[i] || !workspace_read(ws, path, &view, &(struct err){ 0 }))
            continue;
        size_t number = 1;
        for (struct slice rest = buf_slice(&view), line; take_line(&rest, &line); number++) {
            size_t at = slice_find(line, query);
            if (at == line.n)
                continue;
            if (!most--)
                return true;
            line = slice_from(line, at > LONGEST_LINE / 2 ? at - LONGEST_LINE / 2 : 0);
            buf_printf(out, "%s:%zu: %.*s\n", path, number,
                       line.n < LONGEST_LINE ? (int)line.n : LONGEST_LINE, line.p);
        }
    }
    return false;
}
