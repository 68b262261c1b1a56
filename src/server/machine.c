/* The server's settings, what the machine offers, and validating the wipe on it. */
#include "server/engines.h"
#include "server/events.h"
#include "server/routes.h"
#include "session/capabilities.h"
#include "session/scorecard.h"
#include "session/validation.h"

bool route_config(struct request *r, struct err *e)
{
    const struct config *config = ((struct server *)r->context)->config;
    SCOPED(config_free) struct config now = { 0 };
    bool loads = config_load(config->found ? config->path : NULL, &now, e);
    put_text(r->reply, "path", config->path);
    put_bool(r->reply, "found", config->found);
    put_text(r->reply, "problem", loads ? NULL : e->text);
    put_text(r->reply, "state_folder", config->state);
    put_text(r->reply, "default_mode", mode_names[config->default_mode]);
    put_int(r->reply, "max_engines", config->max_engines);
    put_int(r->reply, "chat_idle_seconds", config->chat_idle_seconds);
    return true;
}

bool route_capabilities(struct request *r, struct err *e)
{
    (void)e;
    struct capability list[CAPABILITIES];
    capabilities_probe(list);
    capabilities_write(list, r->reply);
    return true;
}

bool route_validation_list(struct request *r, struct err *e)
{
    const struct config *config = ((struct server *)r->context)->config;
    SCOPED(models_free) struct models models = { 0 };
    TRY(models_load(config, &models, e));
    struct node rows = put_array(r->reply, "models");
    for (const struct model *m = models.list; m < models.list + models.count; m++) {
        struct node row = put_object(rows, NULL);
        put_text(row, "model_id", m->id);
        put_text(row, "problem", scorecard_list(config->state, m, row, e) ? NULL : e->text);
    }
    return true;
}

struct trial {
    const char *model_id;
    int64_t rounds;
};

/* It runs alone: what another session holds could be taken for residue, and fail the gate. */
bool route_validation_run(struct request *r, struct err *e)
{
    static const struct field fields[] = {
        { FIELD(struct trial, model_id, FIELD_TEXT) },
        { FIELD(struct trial, rounds, FIELD_INT), .min = 1, .max = MOST_ROUNDS },
        { 0 },
    };
    struct server *s = r->context;
    struct trial trial = { .rounds = USUAL_ROUNDS };
    struct pacing pacing = { .request = r };
    SCOPED(model_free) struct model model = { 0 };
    SCOPED(node_free) struct node scorecard = node_new();
    TRY(schema_read(fields, r->json, &trial, e) &&
        model_find(s->config, trial.model_id, &model, e) && engines_acquire_all(s, e));
    bool done = validation_run(s->vault, &model, trial.rounds, r->wake, events_watch(&pacing),
                               scorecard, e);
    engines_release_all(s);
    if (done)
        put_node(r->reply, "scorecard", scorecard);
    return events_conclude(r, done, e);
}
