#include "agent/checks.h"

#include "agent/approval.h"
#include "agent/journal.h"
#include "base/text.h"
#include "workspace/pattern.h"

enum { FIRST_PATIENCE_MS = 4000, LEAST_PATIENCE_MS = 1000, PATIENCE_FACTOR = 4 };
enum { LONGEST_WORD = 512 };

/* The start and, as the sum of it all is there, more of the end. */
static void add_excerpt(struct slice output, size_t most, struct buf *out)
{
    struct slice head = { output.p, output.n > most ? most / 4 : output.n };
    utf8_add_repaired(out, head);
    if (head.n == output.n)
        return;
    buf_printf(out, "\n[%zu bytes left out]\n", output.n - most);
    utf8_add_repaired(out, slice_from(output, output.n - (most - head.n)));
}

/* It may be a secret that was cut short, and so is not known. */
static void drop_last_word(struct buf *output)
{
    size_t n = output->n;
    while (n && output->p[n - 1] > ' ' &&
           (output->n - n < LONGEST_WORD || utf8_unfinished_tail((struct slice){ output->p, n })))
        n--;
    buf_truncate(output, n);
}

bool checks_run_whole(struct task *t, const char *recipe, int64_t patience_ms, struct run *out,
                      struct err *e)
{
    SCOPED(event_free) struct event event = event_new("check");
    SCOPED(buf_free) struct buf masked = { 0 }, ending = { 0 }, excerpt = { 0 };
    yyjson_val *argv;
    TRY(policy_recipe(&t->policy, recipe, &argv, e) &&
        sandbox_run(&t->policy.sandbox, &t->ws, argv, patience_ms, t->wake, out, e));
    workspace_mask(&t->ws, buf_slice(&out->output), &masked);
    if (out->result.stopped_by)
        drop_last_word(&masked);
    buf_truncate(&out->output, 0);
    buf_add(&out->output, buf_slice(&masked));
    if (!out->result.stopped_by && out->result.run_us / 1000 >= t->longest_check_ms)
        t->longest_check_ms = out->result.run_us / 1000 + 1;

    struct check check = { text_format("%s", recipe), t->ws.current, *out };
    check.run.output = (struct buf){ 0 };
    BUF_PUSH(&t->checks, check);
    run_write(out, event.facts);
    run_add_ending(out, &ending);
    add_excerpt(buf_slice(&out->output), (size_t)t->policy.tools[ACTION_RUN_TASK].max_bytes,
                &excerpt);
    put_bool(event.facts, "ok", run_passed(out));
    put_text(event.facts, "recipe", recipe);
    put_int(event.facts, "generation", (int64_t)t->ws.current);
    event_put_private(t, &event, "detail", buf_slice(&excerpt));
    return journal_add(t, &event, e, "Recipe %s %s", recipe, buf_text(&ending));
}

static void tell_of(const struct task *t, const char *recipe, const struct run *run,
                    struct buf *told)
{
    buf_printf(told, "Recipe %s ", recipe);
    run_add_ending(run, told);
    buf_add_text(told, ".\n");
    add_excerpt(buf_slice(&run->output), (size_t)t->policy.tools[ACTION_RUN_TASK].max_bytes, told);
}

bool checks_run_recipe(struct task *t, const char *recipe, bool *passed, struct buf *told,
                       struct err *e)
{
    SCOPED(run_free) struct run run = { 0 };
    TRY(checks_run_whole(t, recipe, 0, &run, e));
    *passed = run_passed(&run);
    tell_of(t, recipe, &run, told);
    return true;
}

static int64_t sum_of(struct pattern *pattern, struct slice output)
{
    int64_t sum = 0;
    for (struct match m = { 0 }; pattern_next(pattern, output, &m);)
        sum += m.group[1].n ? (int64_t)match_number(&m, 1) : 1;
    return sum;
}

/* Failures are not counted, because code that does not even load has only one. */
static int64_t count_passes(struct slice output)
{
    static struct pattern stated = { .source =
                                         "(?|\\b(\\d{1,9}) pass(?:ed|ing)\\b|^(?:#|\xe2\x84\xb9) "
                                         "pass (\\d{1,9})|\\b(\\d{1,9})/\\d+ (?:tests )?passed)" };
    static struct pattern ran = { .source = "^Ran (\\d{1,9}) tests? in" },
                          failed = { .source = "(?:\\(|, )(?:failures|errors)=(\\d{1,9})" };
    static struct pattern lines = { .source = "^[ \\t-]*(?:ok|PASS(?:ED)?)\\b" };
    int64_t passes = sum_of(&stated, output), run = sum_of(&ran, output);
    return passes ? passes : run ? run - sum_of(&failed, output) : sum_of(&lines, output);
}

/* Without a flag it is `test`, or the only recipe. A script asks for what it wants by itself. */
static void add_wanted(const struct task *t, struct buf *wanted)
{
    SCOPED(buf_free) struct buf allowed = { 0 };
    policy_add_recipe_names(&t->policy, &allowed);
    buf_add(wanted, buf_slice(&t->approved));
    if (t->approved.n || !t->console.ask || task_is_scripted(t) || t->was_refused_checks)
        return;
    for (const char *name = NULL; (name = buf_next_listed(&allowed, name));)
        if (!strcmp(name, "test") || allowed.n == strlen(name) + 1)
            buf_add_listed(wanted, name);
}

bool checks_run(struct task *t, enum patience patience, struct err *e)
{
    SCOPED(buf_free) struct buf wanted = { 0 };
    struct standing *now = &t->latest;
    add_wanted(t, &wanted);
    buf_free(&now->failure);
    *now = (struct standing){ t->ws.current, .passed = true };
    int64_t ms = !t->longest_check_ms ? FIRST_PATIENCE_MS
                                      : LEAST_PATIENCE_MS + PATIENCE_FACTOR * t->longest_check_ms;
    for (const char *name = NULL; (name = buf_next_listed(&wanted, name));) {
        SCOPED(run_free) struct run run = { 0 };
        bool approved;
        TRY(approval_for_recipe(t, name, &approved, e));
        if ((t->was_refused_checks = !approved))
            break;
        TRY(checks_run_whole(t, name, patience == PATIENCE_BRIEF ? ms : 0, &run, e));
        now->is_known = true;
        now->passes += run_passed(&run) + count_passes(buf_slice(&run.output));
        now->passed &= run_passed(&run);
        now->fell_silent |= run.result.stopped_by == STOP_SILENCE;
        if (!run_passed(&run))
            tell_of(t, name, &run, &now->failure);
    }
    now->passed &= now->is_known;
    return true;
}

int standing_compare(const struct standing *a, const struct standing *b)
{
    return a->passed || b->passed ? a->passed - b->passed
                                  : (a->passes > b->passes) - (a->passes < b->passes);
}

void standing_copy(struct standing *to, const struct standing *from)
{
    buf_free(&to->failure);
    *to = *from;
    to->failure = (struct buf){ 0 };
    buf_add(&to->failure, buf_slice(&from->failure));
}

bool checks_keep(struct task *t, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("kept");
    put_int(event.facts, "generation", (int64_t)t->latest.generation);
    put_bool(event.facts, "passed", t->latest.passed);
    put_int(event.facts, "passes", t->latest.passes);
    TRY(journal_add(t, &event, e, "Generation %zu is the best so far", t->latest.generation));
    standing_copy(&t->best, &t->latest);
    return true;
}

void checks_go_back(struct task *t)
{
    t->ws.current = t->best.generation;
    standing_copy(&t->latest, &t->best);
}
