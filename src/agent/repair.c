#include "agent/repair.h"

#include "agent/checks.h"
#include "agent/controller.h"

enum { MOST_SETTLED = 2, SILENCES_BEFORE_WAITING = 3, QUICK_CHECK_MS = 1500 };

/* A line that the model finishes reads better than a swap, and costs little more. */
static const enum try_kind own_round[] = { TRY_LINE, TRY_LINE, TRY_SWAP,    TRY_SWAP,
                                           TRY_SWAP, TRY_SWAP, TRY_REWRITE, TRY_LINE,
                                           TRY_SWAP, TRY_SWAP, TRY_SWAP,    TRY_BRANCH };
static const enum try_kind outside_round[] = { TRY_REPAIR, TRY_REWRITE, TRY_REWRITE, TRY_REWRITE };

struct target {
    struct tries tries;
    int rounds;
};

static void forget_targets(struct repair *r)
{
    BUF_EACH (&r->targets, struct target, target)
        tries_free(&target->tries);
    buf_free(&r->targets);
    suspects_free(&r->suspects);
    clues_free(&r->clues);
}

void repair_free(struct repair *r)
{
    forget_targets(r);
    buf_free(&r->tried);
    buf_free(&r->unsettled);
}

static void aim(struct task *t, struct repair *r)
{
    if (r->is_aimed && r->generation == t->best.generation)
        return;
    forget_targets(r);
    r->is_aimed = true;
    r->generation = t->best.generation;
    clues_find(t, buf_slice(&t->best.failure), &r->clues);
    r->suspects = suspects_find(t, &r->clues);
    BUF_EACH (&r->suspects, const struct suspect, suspect) {
        struct target target = { .tries.suspect = suspect };
        BUF_PUSH(&r->targets, target);
    }
}

/* Tests that stop at the first failure count no passes. There, a try has helped if the tests ran
 * further, and now fail in something else. */
static bool has_moved_on(struct task *t, const struct repair *r, const struct suspect *tried)
{
    SCOPED(clues_free) struct clues clues = { 0 };
    if (!tried->is_named || t->latest.passes != t->best.passes || t->latest.fell_silent ||
        text_has_word(buf_slice(&t->latest.failure), slice_of(tried->name)) ||
        slice_equal(buf_slice(&t->latest.failure), buf_slice(&t->best.failure)))
        return false;
    clues_find(t, buf_slice(&t->latest.failure), &clues);
    SCOPED(suspects_free) struct buf suspects = suspects_find(t, &clues);
    bool names_another = false, is_further = false;
    BUF_EACH (&suspects, const struct suspect, s) {
        TRY(!s->is_named || strcmp(s->name, tried->name) != 0);
        names_another |= s->is_named;
    }
    BUF_EACH (&clues.frames, const struct frame, now)
        BUF_EACH (&r->clues.frames, const struct frame, before)
            is_further |= now->path == before->path && now->line > before->line &&
                          strcmp(now->path, tried->path) != 0;
    return names_another && (is_further || !r->clues.frames.n);
}

static bool is_new(struct repair *r, const struct suspect *s, struct slice text)
{
    SCOPED(buf_free) struct buf all = { 0 };
    buf_printf(&all, "%zu %s %.*s", r->generation, s->path, (int)text.n, text.p);
    struct hash hash = hash_of(buf_slice(&all));
    BUF_EACH (&r->tried, const struct hash, tried)
        TRY(!hash_equal(*tried, hash));
    BUF_PUSH(&r->tried, hash);
    return text.n && !slice_equal(text, suspect_text(s, s->function.start));
}

/* While no run has ever ended, silence may only mean that the tests are slow. */
static bool check(struct task *t, struct repair *r, struct err *e)
{
    bool waits = !t->longest_check_ms && !r->knows_pace &&
                 BUF_COUNT(&r->unsettled, size_t) >= SILENCES_BEFORE_WAITING;
    r->knows_pace |= waits;
    TRY(checks_run(t, waits ? PATIENCE_WHOLE : PATIENCE_BRIEF, e));
    if (t->latest.fell_silent)
        BUF_PUSH(&r->unsettled, t->latest.generation);
    return true;
}

static bool attempt(struct task *t, struct repair *r, struct tries *tries, enum try_kind kind,
                    struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(result_free) struct result result = { 0 };
    const struct suspect *s = tries->suspect;
    TRY(tries_next(t, tries, kind, &text, e));
    if (!is_new(r, s, buf_slice(&text)))
        return true;
    struct node action = action_new(ACTION_REPLACE_TEXT);
    put_text(action, "path", s->path);
    put_slice(action, "old", suspect_text(s, s->function.start));
    put_slice(action, "new", buf_slice(&text));
    bool done = controller_do_new(t, action, BY_TRY, &result, e) && (!result.ok || check(t, r, e));
    if (done && result.ok && (standing_compare(&t->latest, &t->best) > 0 || has_moved_on(t, r, s)))
        done = checks_keep(t, e);
    checks_go_back(t);
    return done;
}

static double urgency(const struct target *target)
{
    return target->tries.suspect->score / (1 + target->rounds);
}

bool repair_round(struct task *t, struct repair *r, bool *was_possible, struct err *e)
{
    struct target *chosen = NULL;
    checks_go_back(t);
    aim(t, r);
    BUF_EACH (&r->targets, struct target, target)
        chosen = !chosen || urgency(target) > urgency(chosen) ? target : chosen;
    if (!(*was_possible = chosen && controller_allows(t, ACTION_REPLACE_TEXT)))
        return true;
    chosen->rounds++;
    TRY(tries_open(t, &r->clues, &chosen->tries, e));
    bool is_own = t->remote.provider == PROVIDER_TACET;
    const enum try_kind *kinds = is_own ? own_round : outside_round;
    /* A check that never ends costs much time, and a new body seldom loops. */
    TRY(!t->best.fell_silent || attempt(t, r, &chosen->tries, TRY_REWRITE, e));
    for (size_t i = 0; i < (is_own ? COUNT(own_round) : COUNT(outside_round)); i++) {
        if (task_is_over(t) || t->was_refused_checks || r->generation != t->best.generation)
            break;
        /* Most swaps fail, so they are not worth a slow check. */
        if (kinds[i] != TRY_SWAP || (t->longest_check_ms < QUICK_CHECK_MS && !t->best.fell_silent))
            TRY(attempt(t, r, &chosen->tries, kinds[i], e));
    }
    return true;
}

bool repair_settle(struct task *t, struct repair *r, struct err *e)
{
    size_t count = BUF_COUNT(&r->unsettled, size_t);
    for (size_t i = 0; i < count && i < MOST_SETTLED && !t->best.passed; i++) {
        t->ws.current = BUF_ITEMS(&r->unsettled, size_t)[i];
        bool done = checks_run(t, PATIENCE_WHOLE, e) && (!t->latest.passed || checks_keep(t, e));
        checks_go_back(t);
        TRY(done);
    }
    return true;
}
