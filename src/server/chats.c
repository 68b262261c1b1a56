#include "server/chats.h"

#include <sys/eventfd.h>

#include "base/file.h"
#include "server/engines.h"
#include "server/events.h"
#include "server/routes.h"
#include "session/facts.h"
#include "session/report.h"

enum { MOMENT_US = 500000 };

/* The server's lock covers all but `hosted.session`, which is for whoever has set `in_use`. */
struct chat {
    struct chat *next;
    struct hosted hosted;
    struct buf corpus_name;
    struct node facts;
    struct call last_call;
    int cancel; /* an eventfd */
    bool in_use, is_answering, is_ending;
    int64_t started_at, used_at, turns, grounded_turns;
};

static struct chat *find(struct server *s, const char *id, struct err *e)
{
    for (struct chat *c = s->chats; c; c = c->next)
        if (!c->is_ending && !strcasecmp(c->hosted.id.text, id))
            return c;
    fail_unknown(e, "no open chat has that id; if it has ended, /api/reports has its report");
    return NULL;
}

static void chat_free(struct chat *c)
{
    hosted_free(&c->hosted);
    buf_free(&c->corpus_name);
    node_free(&c->facts);
    fd_close(&c->cancel);
    free(c);
}

static void describe(const struct chat *c, struct node out)
{
    const struct hosted *h = &c->hosted;
    const struct settings *settings = &h->model.settings;
    put_text(out, "session_id", h->id.text);
    put_text(out, "security_mode", mode_names[h->mode]);
    put_bool(out, "persistent", h->persistent);
    put_text(out, "model_id", h->model.id);
    put_text(out, "model_name", h->model.name);
    put_text(out, "corpus_id", *h->corpus_id.text ? h->corpus_id.text : NULL);
    put_text(out, "corpus_name", *h->corpus_id.text ? buf_text(&c->corpus_name) : NULL);
    put_bool(out, "runtime_active", true);
    put_int(out, "turns", c->turns);
    put_int(out, "grounded_turns", c->grounded_turns);
    put_text(out, "chat_template", settings->chat_template);
    put_int(out, "chat_context_token_budget", settings->chat_context_token_budget);
    put_int(out, "chat_context_turn_limit", settings->chat_context_turn_limit);
    report_put_history_policy(out, settings);
    put_members(out, c->facts);
    calls_write(&c->last_call, put_object(out, "last_turn"));
}

bool route_chat_start(struct request *r, struct err *e)
{
    struct chat *c = must_have(malloc(sizeof *c));
    struct order order;
    *c = (struct chat){ .cancel = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
    if (!(c->cancel >= 0 || fail_errno(e, "cannot start a chat")) ||
        !hosted_read_order(r, &c->hosted, &order, NULL, e) ||
        !hosted_start(r, &c->hosted, &order, e) ||
        !(!fd_is_readable(r->wake) || fail_interrupted(e))) {
        SCOPED(json_free) yyjson_doc *report = NULL;
        (void)!hosted_conclude(r, &c->hosted, false, &report, e);
        chat_free(c);
        return false;
    }
    buf_add(&c->corpus_name, buf_slice(&session_grounding(c->hosted.session)->corpus.name));
    c->facts = node_new();
    session_write_facts(c->hosted.session, c->facts);
    c->started_at = c->used_at = monotonic_us();
    describe(c, r->reply);
    SCOPED(server_unlock) struct server *s = server_lock(r->context);
    company_count(&s->company, 1);
    c->next = s->chats;
    s->chats = c;
    return true;
}

bool route_chat_status(struct request *r, struct err *e)
{
    SCOPED(server_unlock) struct server *s = server_lock(r->context);
    const struct chat *c = find(s, r->id, e);
    TRY(c);
    describe(c, r->reply);
    put_bool(r->reply, "generation_active", c->is_answering);
    put_int(r->reply, "runtime_duration_ms", (monotonic_us() - c->started_at) / 1000);
    put_text(r->reply, "residual_risk",
             "The conversation is in the memory of the server and its engine until the chat ends.");
    return true;
}

bool route_chat_cancel(struct request *r, struct err *e)
{
    SCOPED(server_unlock) struct server *s = server_lock(r->context);
    const struct chat *c = find(s, r->id, e);
    TRY(c);
    if (c->is_answering)
        eventfd_write(c->cancel, 1);
    put_text(r->reply, "session_id", c->hosted.id.text);
    put_bool(r->reply, "generation_active", c->is_answering);
    put_bool(r->reply, "cancel_requested", c->is_answering);
    put_text(r->reply, "message",
             c->is_answering ? "the answer is being stopped, and that turn will not be kept"
                             : "no answer is being written");
    return true;
}

/* With the lock, which it lets go while it works. It waits for whoever is using the chat. */
static bool end(struct server *s, struct chat *c, const struct err *why, yyjson_doc **report,
                struct err *e)
{
    c->is_ending = true;
    eventfd_write(c->cancel, 1);
    while (c->in_use)
        server_wait(s);
    server_unlock(&s);
    buf_free(&c->corpus_name);
    bool recorded = hosted_end(&c->hosted, why, report, e);
    struct chat **link = &server_lock(s)->chats;
    while (*link != c)
        link = &(*link)->next;
    *link = c->next;
    chat_free(c);
    company_count(&s->company, -1);
    pthread_cond_broadcast(&s->changed);
    return recorded;
}

static void end_unasked(struct server *s, struct chat *c, const struct err *why)
{
    SCOPED(json_free) yyjson_doc *report = NULL;
    struct err e;
    if (!end(s, c, why, &report, &e) || !verdict_stands(yyjson_doc_get_root(report), &e))
        s->warn(e.text);
}

bool route_chat_end(struct request *r, struct err *e)
{
    SCOPED(server_unlock) struct server *s = server_lock(r->context);
    SCOPED(json_free) yyjson_doc *report = NULL;
    struct chat *c = find(s, r->id, e);
    TRY(c);
    put_text(r->reply, "session_id", c->hosted.id.text);
    bool recorded = end(s, c, NULL, &report, e);
    put_bool(r->reply, "runtime_stopped", true);
    put_copy(r->reply, "report", yyjson_doc_get_root(report));
    return recorded;
}

/* A turn that is being cancelled, or a check by the sweep, is over in a moment. */
static struct chat *begin_turn(struct request *r, struct err *e)
{
    SCOPED(server_unlock) struct server *s = server_lock(r->context);
    struct chat *c;
    for (int64_t until = monotonic_us() + MOMENT_US; (c = find(s, r->id, e)) && c->in_use;
         server_wait(s)) {
        if (c->is_answering && monotonic_us() > until) {
            fail_busy(e, "the chat is still answering; wait, or cancel that first");
            return NULL;
        }
    }
    if (c) {
        c->in_use = c->is_answering = true;
        eventfd_read(c->cancel, &(eventfd_t){ 0 });
        http_also_wake(r, c->cancel);
    }
    return c;
}

static void end_turn(struct server *server, struct chat *c, const struct err *failure)
{
    bool is_usable =
        session_is_usable(c->hosted.session) && !(failure && failure->cause == CAUSE_GONE);
    struct err death;
    /* The engine may have died while a turn was being cancelled. */
    if (!is_usable && !session_check(c->hosted.session, &death))
        failure = &death;
    SCOPED(server_unlock) struct server *s = server_lock(server);
    c->turns = session_turns(c->hosted.session);
    c->grounded_turns = session_grounding(c->hosted.session)->turns;
    c->last_call = c->hosted.last_call;
    c->used_at = monotonic_us();
    c->in_use = c->is_answering = false;
    pthread_cond_broadcast(&s->changed);
    if (!is_usable && !c->is_ending)
        end_unasked(s, c, failure);
}

bool route_chat_message(struct request *r, struct err *e)
{
    static const struct field fields[] = { { "prompt", FIELD_TEXT, .required = true }, { 0 } };
    const char *prompt;
    TRY(schema_read(fields, r->json, &prompt, e));
    struct chat *c = begin_turn(r, e);
    TRY(c);
    bool done = hosted_check_shelf(&c->hosted, e) && events_ask(r, &c->hosted, prompt, e),
         was_stopped = !done && e->kind == FAILED_INTERRUPTED;
    /* Whoever ends the chat next must find no copy here. */
    http_forget(r);
    scrub_stack();
    end_turn(r->context, c, done ? NULL : e);
    engines_want_spare(r->context);
    TRY(r->is_streaming || was_stopped);
    if (was_stopped)
        fail(e, "the answer was stopped, and that turn is not kept");
    events_finish(r, done ? NULL : e, NULL);
    return true;
}

/* With the lock, which it lets go while it works. */
static bool should_stay(struct server *s, struct chat *c, struct err *e)
{
    if (monotonic_us() - c->used_at > s->config->chat_idle_seconds * 1000000)
        return fail(e, "the chat was idle for %d seconds", (int)s->config->chat_idle_seconds);
    c->in_use = true;
    server_unlock(&s);
    bool stays = hosted_check_shelf(&c->hosted, e) && session_check(c->hosted.session, e);
    server_lock(s);
    c->in_use = false;
    pthread_cond_broadcast(&s->changed);
    return stays;
}

void chats_sweep(struct server *server)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    for (struct chat *c = s->chats; c;) {
        struct err why;
        if (c->in_use || c->is_ending || should_stay(s, c, &why) || c->is_ending) {
            c = c->next;
            continue;
        }
        end_unasked(s, c, &why);
        c = s->chats;
    }
}

void chats_end_all(struct server *server, const char *id, const char *why)
{
    SCOPED(server_unlock) struct server *s = server_lock(server);
    struct err reason;
    fail(&reason, "%s", why);
    for (struct chat *c = s->chats; c;) {
        if (id && strcmp(id, c->hosted.id.text) != 0 && strcmp(id, c->hosted.corpus_id.text) != 0) {
            c = c->next;
            continue;
        }
        if (c->is_ending)
            server_wait(s);
        else
            end_unasked(s, c, &reason);
        c = s->chats;
    }
}
