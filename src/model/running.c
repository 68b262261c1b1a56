#include "model/running.h"

#include "os/machine.h"

static _Atomic int working;

bool engine_start(struct engine *engine, const char *role, const char *model,
                  const struct settings *settings, struct err *e)
{
    *engine = (struct engine){ .busy = true };
    TRY(worker_start(&engine->worker, "tacet-engine", role, e));
    struct settings sent = *settings;
    sent.system = NULL; /* It is content, and the engine is not confined yet. */
    sent.threads = sent.threads ? sent.threads : machine_cores();
    SCOPED(globfree) glob_t gpus = machine_gpu_nodes();
    SCOPED(node_free) struct node plan = message_new("plan");
    schema_write(settings_fields, &sent, plan);
    put_text(plan, "model", model);
    put_int(plan, "available_memory", (int64_t)machine_available_memory());
    put_bool(plan, "gpu", sent.gpu_layers != 0 && (gpus.gl_pathc || sent.gpu_device >= 0));
    return worker_send(&engine->worker, plan, e);
}

bool engine_await(struct engine *engine, int wake, struct err *e)
{
    if (engine->description)
        return true;
    engine->busy = !worker_receive(&engine->worker, wake, &engine->description, e);
    if (engine->busy)
        json_free(&engine->description);
    return !engine->busy;
}

void engine_count_working(int change)
{
    working += change;
}

int64_t engine_share_of_threads(const struct engine *engine)
{
    int64_t share = yyjson_get_sint(engine_fact(engine, "threads")) / working;
    return share > 1 ? share : 1;
}

bool engine_is_idle(const struct engine *engine)
{
    return engine->description && !engine->busy && !engine->worker.ended;
}

yyjson_val *engine_fact(const struct engine *engine, const char *key)
{
    return yyjson_obj_get(yyjson_doc_get_root(engine->description), key);
}

void engine_release(struct engine *engine)
{
    worker_release(&engine->worker);
    json_free(&engine->description);
}
