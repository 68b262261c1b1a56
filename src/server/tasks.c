/* The agent's tasks, to be read. They are started and approved on a terminal. */
#include "agent/export.h"
#include "agent/journal.h"
#include "server/routes.h"
#include "vault/catalog.h"

bool route_task_list(struct request *r, struct err *e)
{
    return catalog_list(((struct server *)r->context)->vault, OBJECT_TASK,
                        put_array(r->reply, "tasks"), e);
}

/* Its variant says whether the diff is wanted, or the events. */
static bool write_task(struct request *r, struct node out, struct err *e)
{
    SCOPED(object_close) struct object object = { 0 };
    SCOPED(json_free) yyjson_doc *journal = NULL;
    SCOPED(buf_free) struct buf patch = { 0 };
    TRY(journal_read(((struct server *)r->context)->vault, r->id, &object, &journal, e));
    if (r->route->variant)
        return export_stored(yyjson_doc_get_root(journal), &patch, out, e);
    journal_write_audit(&object, yyjson_doc_get_root(journal), out);
    return true;
}

bool route_task(struct request *r, struct err *e)
{
    return routes_send_content(r, write_task, e);
}
