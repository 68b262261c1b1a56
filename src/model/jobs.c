#include "model/jobs.h"

#include "os/interrupt.h"
#include "os/worker.h"

static const char engine[] = "tacet-engine";

bool job_inspect(const char *path, yyjson_doc **facts, struct err *e)
{
    SCOPED(worker_release) struct worker worker = { 0 };
    SCOPED(node_free) struct node plan = message_new("plan");
    put_text(plan, "path", path);
    return worker_start(&worker, engine, "inspect", e) && worker_send(&worker, plan, e) &&
           worker_receive(&worker, interrupt_fd(), facts, e);
}

bool job_probe(struct err *e)
{
    SCOPED(json_free) yyjson_doc *facts = NULL;
    return job_inspect(NULL, &facts, e);
}

bool job_import(struct node plan, const struct progress *progress, struct err *e)
{
    SCOPED(worker_release) struct worker worker = { 0 };
    TRY(worker_start(&worker, engine, "import", e) && worker_send(&worker, plan, e));
    for (;;) {
        SCOPED(json_free) yyjson_doc *message = NULL;
        TRY(worker_receive(&worker, interrupt_fd(), &message, e));
        if (message_is(message, "done"))
            return true;
        yyjson_val *root = yyjson_doc_get_root(message);
        progress->show(message_is(message, "quantizing") ? "Quantizing" : "Converting",
                       (uint64_t)json_int(root, "done"), (uint64_t)json_int(root, "total"), false);
    }
}
