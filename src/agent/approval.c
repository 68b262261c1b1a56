#include "agent/approval.h"

#include "agent/journal.h"
#include "agent/recipes.h"
#include "base/text.h"
#include "os/interrupt.h"

static void add_command(const struct task *t, const char *recipe, struct buf *out)
{
    recipe_add_command(yyjson_obj_get(yyjson_obj_get(t->policy.recipes, recipe), "argv"), out);
}

static struct hash binding_of(const struct task *t, const char *recipe)
{
    SCOPED(buf_free) struct buf text = { 0 };
    buf_printf(&text, "%s %s %s ", t->id.text, hex_of(t->policy.hash).text, recipe);
    add_command(t, recipe, &text);
    return hash_keyed(t->key, buf_slice(&text));
}

static struct grant_of_use *find(const struct task *t, const char *recipe)
{
    struct hash binding = binding_of(t, recipe);
    BUF_EACH (&t->grants, struct grant_of_use, grant)
        if (hash_equal(grant->binding, binding) && grant->uses_left > 0 &&
            monotonic_us() < grant->expires_at)
            return grant;
    return NULL;
}

void approval_add_name(struct task *t, struct slice names)
{
    for (size_t n; names.n; names = slice_from(names, n + 1)) {
        SCOPED(free_scoped)
        char *name =
            must_have(strndup((const char *)names.p, n = slice_find(names, slice_of(","))));
        if (!buf_has_listed(&t->approved, name))
            buf_add_listed(&t->approved, name);
    }
}

bool approval_still_binds(const struct task *t, yyjson_val *event)
{
    return slice_equal(json_slice(event, "binding"),
                       slice_of(hex_of(binding_of(t, json_text(event, "recipe"))).text));
}

/* `uses` is 0 for the whole task. */
static bool grant(struct task *t, const char *recipe, int64_t uses, struct err *e)
{
    int64_t seconds = t->policy.tools[ACTION_RUN_TASK].grant_ttl_seconds;
    struct grant_of_use made = { uuid_new(), binding_of(t, recipe), uses ? uses : INT64_MAX,
                                 uses ? monotonic_us() + seconds * 1000000 : INT64_MAX };
    SCOPED(event_free) struct event event = event_new("grant");
    SCOPED(buf_free) struct buf command = { 0 };
    add_command(t, recipe, &command);
    put_text(event.facts, "grant_id", made.id.text);
    put_text(event.facts, "recipe", recipe);
    put_text(event.facts, "binding", hex_of(made.binding).text);
    put_text(event.facts, "policy_hash", hex_of(t->policy.hash).text);
    put_text(event.facts, "by", uses ? "terminal" : "flag");
    put_slice(event.content, "detail", buf_slice(&command));
    if (uses) {
        put_int(event.facts, "max_uses", uses);
        put_int(event.facts, "ttl_seconds", seconds);
    }
    TRY(uses ? journal_add(t, &event, e, "Recipe %s is granted for %d runs within %d seconds",
                           recipe, (int)uses, (int)seconds)
             : journal_add(t, &event, e, "Recipe %s is granted for this task: %s", recipe,
                           buf_text(&command)));
    BUF_PUSH(&t->grants, made);
    return true;
}

bool approval_grant_flagged(struct task *t, struct err *e)
{
    for (const char *name = NULL; (name = buf_next_listed(&t->approved, name));)
        TRY(grant(t, name, 0, e));
    return true;
}

static bool ask(struct task *t, const char *facts, bool offers_grant, enum answer *answer,
                struct err *e)
{
    static const char *const names[] = { "deny", "once", "recipe" };
    SCOPED(event_free) struct event event = event_new("approval");
    *answer = t->console.ask ? t->console.ask(facts, offers_grant) : ANSWER_DENY;
    if (interrupt_pending())
        return fail_interrupted(e);
    put_text(event.facts, "answer", names[*answer]);
    put_text(event.facts, "by", t->console.ask ? "terminal" : "no_terminal");
    put_text(event.content, "detail", facts);
    return journal_add(t, &event, e,
                       !t->console.ask
                           ? "Denied: it needs approval, and there is no terminal to ask on"
                       : *answer ? "The user approved it"
                                 : "Denied by the user");
}

bool approval_for(struct task *t, const char *facts, bool *approved, struct err *e)
{
    enum answer answer;
    TRY(ask(t, facts, false, &answer, e));
    *approved = answer != ANSWER_DENY;
    return true;
}

bool approval_for_recipe(struct task *t, const char *recipe, bool *approved, struct err *e)
{
    const struct tool_rule *rule = &t->policy.tools[ACTION_RUN_TASK];
    enum answer answer = ANSWER_DENY;
    if (!find(t, recipe)) {
        SCOPED(buf_free) struct buf facts = { 0 };
        buf_printf(&facts, "Run the recipe '%s'?\n  command  ", recipe);
        add_command(t, recipe, &facts);
        buf_printf(
            &facts,
            "\n  on       the project with %zu changed files, offline; its writes are thrown away\n"
            "  limits   %s of memory, %d processes, %d seconds\n"
            "  a grant  lasts for %d runs within %d seconds",
            BUF_COUNT(&workspace_generation(&t->ws, t->ws.current)->changes, struct change *),
            size_text((uint64_t)t->policy.sandbox.caps.memory_bytes).text,
            (int)t->policy.sandbox.caps.pids, (int)t->policy.sandbox.caps.wall_time_seconds,
            (int)rule->grant_max_uses, (int)rule->grant_ttl_seconds);
        TRY(ask(t, buf_text(&facts), true, &answer, e) &&
            (answer != ANSWER_RECIPE || grant(t, recipe, rule->grant_max_uses, e)));
    }
    struct grant_of_use *granted = find(t, recipe);
    *approved = granted || answer != ANSWER_DENY;
    if (!*approved)
        return true;
    SCOPED(event_free) struct event event = event_new("recipe");
    put_text(event.facts, "recipe", recipe);
    put_text(event.facts, "grant_id", granted ? granted->id.text : NULL);
    put_int(event.facts, "generation", (int64_t)t->ws.current);
    if (granted)
        granted->uses_left--;
    return journal_add(t, &event, e, "Recipe %s starts on generation %zu", recipe, t->ws.current);
}
