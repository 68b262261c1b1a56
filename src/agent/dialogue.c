#include "agent/dialogue.h"

#include "agent/briefing.h"
#include "agent/checks.h"
#include "agent/controller.h"
#include "agent/recipes.h"
#include "agent/reply.h"

enum {
    SMALL_BRIEFING = 6000,
    SMALL_REPLY_TOKENS = 600,
    LARGEST_BRIEFING = 24000,
    MOST_CHOICES = 200,
    MOST_SETBACKS = 4
};
static const double sampling = 0.8;

struct dialogue {
    struct task *task;
    bool is_small;
    struct clues clues;
    struct buf
        messages; /* a struct buf for each: the system's, then the user's and the model's in turn */
    struct buf opening; /* of the next reply */
    int64_t failures;   /* replies in a row that were no action */
    int setbacks;       /* edits in a row after which the checks did no better */
    bool is_stuck;
};

static void dialogue_free(struct dialogue *d)
{
    BUF_EACH (&d->messages, struct buf, message)
        buf_free(message);
    buf_free(&d->messages);
    buf_free(&d->opening);
    clues_free(&d->clues);
}

/* It lasts until the next is added. */
static struct buf *add_message(struct dialogue *d)
{
    struct buf message = { 0 };
    BUF_PUSH(&d->messages, message);
    return &BUF_ITEMS(&d->messages, struct buf)[BUF_COUNT(&d->messages, struct buf) - 1];
}

/* A model that is to make the checks pass is not offered the tests. */
static bool is_editable(const struct task *t, const char *path)
{
    return !t->first.failure.n || !path_is_test(path);
}

/* A small model cannot plan, so it is shown one file and its reply is begun as a rewrite of that.
 */
static bool brief_for_rewrite(struct dialogue *d, struct buf *request, struct err *e)
{
    struct task *t = d->task;
    bool wants_tests =
        !t->first.failure.n && (text_has_word(buf_slice(&t->text), slice_of("test")) ||
                                text_has_word(buf_slice(&t->text), slice_of("tests")));
    BUF_EACH (&d->clues.likely, const char *, path) {
        bool is_named = text_has_word(buf_slice(&t->text), slice_of(basename(*path)));
        if (!is_editable(t, *path) ||
            (!is_named && (!*language_of(*path) || (path_is_test(*path) && !wants_tests))))
            continue;
        TRY(briefing_add_file(t, *path, SMALL_BRIEFING, request, e));
        if (request->n)
            buf_printf(&d->opening, "write %s\n```%s\n", *path, language_of(*path));
        break;
    }
    return true;
}

/* Such as "util.py" in "put it in util.py", when there is no such file. */
static bool begin_new_file(struct dialogue *d)
{
    struct task *t = d->task;
    SCOPED(buf_free) struct buf path = { 0 }, all = { 0 };
    workspace_list(&t->ws, "", &all);
    for (const char *at = buf_text(&t->text); *at && !t->first.failure.n; at += *at != 0) {
        struct slice word = { (const uint8_t *)at, strcspn(at, " \n\t,;:()`'\"") };
        at += word.n;
        word.n -= word.n && word.p[word.n - 1] == '.';
        bool is_new = workspace_path(&t->ws, word, &path, &(struct err){ 0 }) &&
                      *language_of(buf_text(&path));
        BUF_EACH (&all, const char *, known)
            is_new &= strcmp(basename(*known), basename(buf_text(&path))) != 0;
        if (is_new) {
            buf_printf(&d->opening, "write %s\n```%s\n", buf_text(&path),
                       language_of(buf_text(&path)));
            return true;
        }
    }
    return false;
}

static bool brief(struct dialogue *d, struct err *e)
{
    struct task *t = d->task;
    SCOPED(buf_free) struct buf request = { 0 };
    size_t room = (size_t)session_window(t->session),
           most = d->is_small ? SMALL_BRIEFING : LARGEST_BRIEFING;
    room = room < most ? room : most; /* in bytes, so about a third of the window */
    if (!task_is_scripted(t)) {
        clues_find(t, buf_slice(&t->latest.failure), &d->clues);
        TRY(!d->is_small || t->kind != TASK_RUN || begin_new_file(d) ||
            brief_for_rewrite(d, &request, e));
        TRY(request.n || briefing_add_project(t, &d->clues, room, &request, e));
    }
    briefing_add_task(t, room / 4, &request);
    if (d->opening.n)
        buf_add_text(add_message(d), "You are an expert programmer. You reply with the whole file, "
                                     "changed as the task asks.");
    else if (d->is_small && t->kind == TASK_INSPECT)
        buf_add_text(add_message(d), "You answer a question about a software project, briefly, "
                                     "from the files that you are shown.");
    else
        briefing_add_rules(t, add_message(d));
    buf_add(add_message(d), buf_slice(&request));
    return true;
}

static void add_grammar(const struct dialogue *d, struct buf *out)
{
    const struct task *t = d->task;
    SCOPED(buf_free) struct buf paths = { 0 };
    struct choices choices = { .may_edit = t->kind == TASK_RUN,
                               .may_complete = !d->is_small || t->ws.current };
    workspace_list(&t->ws, "", &paths);
    for (size_t i = 0; BUF_COUNT(&paths, char *) <= MOST_CHOICES && i < BUF_COUNT(&paths, char *);
         i++) {
        const char *path = BUF_ITEMS(&paths, const char *)[i];
        buf_add_listed(&choices.readable, path);
        if (!d->is_small || is_editable(t, path))
            buf_add_listed(&choices.editable, path);
    }
    if (choices.may_edit)
        policy_add_recipe_names(&t->policy, &choices.recipes);
    reply_add_grammar(&choices, out);
    buf_free(&choices.readable), buf_free(&choices.editable), buf_free(&choices.recipes);
}

static bool is_whole(void *dialogue, struct slice reply)
{
    SCOPED(buf_free) struct buf all = { 0 };
    buf_add(&all, buf_slice(&((struct dialogue *)dialogue)->opening));
    buf_add(&all, reply);
    return reply_is_whole(buf_slice(&all));
}

/* The briefing stays; the oldest exchanges after it give way until the rest fits. */
static bool ask(struct dialogue *d, struct completed *out, struct err *e)
{
    struct task *t = d->task;
    SCOPED(buf_free) struct buf grammar = { 0 };
    bool is_prose = d->is_small && t->kind == TASK_INSPECT;
    if (!d->opening.n && !is_prose && t->remote.provider == PROVIDER_TACET)
        add_grammar(d, &grammar);
    for (;;) {
        SCOPED(buf_free) struct buf blocks = { 0 };
        struct buf *all = BUF_ITEMS(&d->messages, struct buf);
        size_t count = BUF_COUNT(&d->messages, struct buf);
        for (size_t i = 0; i < count; i++)
            blocks_add(&blocks, !i ? "system" : i % 2 ? "user" : "assistant", buf_slice(&all[i]));
        if (task_ask(
                t,
                &(struct completion){
                    blocks, buf_slice(&d->opening), d->is_small && t->turns ? sampling : -1,
                    d->is_small ? SMALL_REPLY_TOKENS + (is_prose ? 0 : (int64_t)all[1].n / 2) : 0,
                    .grammar = grammar.n ? buf_text(&grammar) : NULL,
                    .is_whole = is_prose ? NULL : is_whole, .context = d },
                out, e))
            return true;
        TRY(out->is_too_long && count > 2);
        size_t dropped = 2 * ((count + 2) / 6 + (count < 6));
        for (size_t i = 2; i < 2 + dropped; i++)
            buf_free(&all[i]);
        memmove(all + 2, all + 2 + dropped, (count - 2 - dropped) * sizeof *all);
        buf_truncate(&d->messages, (count - dropped) * sizeof *all);
    }
}

static bool has_changed_tests(const struct task *t)
{
    BUF_EACH (&workspace_generation(&t->ws, t->ws.current)->changes, struct change *, change)
        if ((*change)->original->exists && path_is_test((*change)->path))
            return true;
    return false;
}

/* A later generation that does as well is taken as the better, since a change may take several
 * edits. A small model's rewrite must pass: it may win passes by adding tests of its own. */
static bool check_edit(struct dialogue *d, struct buf *told, struct err *e)
{
    struct task *t = d->task;
    TRY(checks_run(t, d->is_small && t->first.failure.n ? PATIENCE_BRIEF : PATIENCE_WHOLE, e));
    int order = standing_compare(&t->latest, &t->best);
    bool was_failing = t->first.failure.n;
    d->setbacks = order > 0 || t->latest.passed || !t->latest.is_known ? 0 : d->setbacks + 1;
    bool is_first_draft = order >= 0 && !t->best.generation && clues_ask_for_more(t);
    bool is_better = d->is_small && was_failing ? t->latest.passed || is_first_draft
                                                : order >= 0 || !t->best.generation;
    if (!t->latest.is_known || is_better)
        TRY(checks_keep(t, e));
    buf_printf(told, "\n%s", t->latest.passed ? "The checks pass." : buf_text(&t->latest.failure));
    if (task_is_scripted(t))
        return true;
    t->is_complete = t->latest.passed ? d->is_small || (was_failing && !has_changed_tests(t))
                                      : d->is_small && !t->latest.is_known;
    d->is_stuck = d->is_small || (was_failing && d->setbacks >= MOST_SETBACKS);
    return true;
}

static bool take_turn(struct dialogue *d, struct err *e)
{
    struct task *t = d->task;
    SCOPED(completed_free) struct completed done = { 0 };
    SCOPED(action_free) struct action action = { 0 };
    SCOPED(result_free) struct result result = { 0 };
    struct err why;
    bool was_begun = d->opening.n;
    TRY(ask(d, &done, e));
    struct buf *reply = add_message(d);
    buf_printf(reply, "%s%s", buf_text(&d->opening), buf_text(&done.reply));
    buf_free(&d->opening);
    bool is_action = task_is_scripted(t)
                         ? action_parse(buf_slice(&done.reply), &action, &why)
                         : reply_parse(buf_slice(reply), t->kind == TASK_INSPECT, &action, &why);
    d->failures = is_action ? 0 : d->failures + 1;
    if (!is_action) {
        buf_printf(add_message(d), "That was not an action: %s.%s", why.text,
                   call_was_cut(&done.call) ? " It was cut off; make a smaller edit." : "");
        d->is_stuck = was_begun;
        t->limit =
            d->failures >= t->policy.task.max_model_failures ? "task.max_model_failures" : t->limit;
        return controller_reject(t, why.text, e);
    }
    TRY(controller_do(t, &action, BY_MODEL, &result, e));
    d->is_stuck = !task_is_scripted(t) &&
                  (was_begun || (t->repeats > 1 && (d->is_small || t->first.failure.n)));
    TRY(!result.ok || !action_edits(&action) || check_edit(d, &result.text, e));
    /* It is not taken at its word while the checks fail. */
    if (t->is_complete && t->best.is_known && !t->best.passed && !task_is_scripted(t) &&
        t->first.failure.n)
        t->is_complete = false, d->is_stuck = true;
    buf_add(add_message(d), buf_slice(&result.text));
    return true;
}

bool dialogue_hold(struct task *t, struct err *e)
{
    SCOPED(dialogue_free) struct dialogue d = { t, .is_small = session_model_is_small(t->session) };
    checks_go_back(t);
    t->last_action = (struct hash){ 0 };
    TRY(brief(&d, e));
    while (!task_is_over(t) && !d.is_stuck)
        TRY(take_turn(&d, e));
    return true;
}
