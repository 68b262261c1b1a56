#include "cli/conversation.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/documents.h"
#include "cli/output.h"
#include "cli/verdict.h"
#include "os/confine.h"
#include "os/interrupt.h"

/* Ends the line that the answer or the reasoning left open. */
static bool finish_line(struct conversation *c, struct err *e)
{
    int part = c->last_part;
    c->last_part = 0;
    if (part == STDERR_FILENO)
        tell_text(TONE_PLAIN, slice_of("\n"));
    return part != STDOUT_FILENO || out_text(slice_of("\n"), e);
}

static bool show_text(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    struct conversation *c = context;
    int part = is_reasoning ? STDERR_FILENO : STDOUT_FILENO;
    if (c->flags->json)
        return whole_answer_add(&c->whole, is_reasoning, text, e);
    /* Standard error is often a log file, and reasoning is content. */
    if (!text.n || (is_reasoning && !isatty(STDERR_FILENO)))
        return true;
    TRY(c->last_part == part || finish_line(c, e));
    c->last_part = text.p[text.n - 1] == '\n' ? 0 : part;
    if (is_reasoning)
        tell_text(TONE_DIM, text);
    return is_reasoning || out_text(text, e);
}

static void show_reading(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    progress_show("Reading", done, total, false);
}

static void show_audit(void *context, const char *operation, const char *details)
{
    (void)context, (void)operation;
    tell(TONE_DIM, "tacet: %s", details);
}

static bool show_sources(struct conversation *c, struct err *e)
{
    const struct grounding *g = session_grounding(c->session);
    SCOPED(buf_free) struct buf text = { 0 };
    if (!grounding_is_on(g) || c->flags->json)
        return true;
    buf_add_text(&text, "\n");
    grounding_add_sources(g, &text);
    return out_text(buf_slice(&text), e);
}

/* A corpus that is given as a path is read now, and ends with the session. */
static bool read_documents(struct conversation *c, struct err *e)
{
    SCOPED(ingested_free) struct ingested did = { 0 };
    SCOPED(documents_free) struct documents documents = { 0 };
    struct ingestion plan = { 0 };
    if (!c->flags->corpus_path)
        return true;
    TRY(documents_plan(&c->flags->corpus_path, 1, &documents, &plan, e) &&
        corpus_add(&session_grounding(c->session)->corpus, &plan, &did, e));
    /* Names are content, and standard error may be a log. */
    if (!did.files_read || isatty(STDERR_FILENO))
        tell_text(TONE_WARNING, buf_slice(&did.problems));
    return did.files_read || fail(e, "none of the files could be read");
}

bool conversation_ask(struct conversation *c, struct slice prompt, struct err *e)
{
    struct call call;
    struct listener listener = { c, show_text, show_reading, .audit = show_audit };
    bool answered = session_ask(c->session, prompt, &listener, interrupt_fd(), &call, e);
    progress_clear();
    TRY(finish_line(c, answered ? e : &(struct err){ 0 }) && answered);
    c->whole.was_cut = call_was_cut(&call);
    if (call.finish_reason == FINISH_LENGTH)
        tell(TONE_WARNING, "tacet: the answer was cut at max_tokens (%d)", (int)call.output_tokens);
    if (call.finish_reason == FINISH_WINDOW)
        tell(TONE_WARNING, "tacet: the answer was cut because the window is full; see --ctx");
    return show_sources(c, e);
}

static bool begin_json(struct conversation *c, struct err *e)
{
    SCOPED(node_free) struct node half = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    reply_write_answer(&c->whole, c->session, half);
    node_write_half(half, true, &text);
    return out_text(buf_slice(&text), e);
}

static bool end_json(const struct err *first, yyjson_val *report, struct err *e)
{
    SCOPED(node_free) struct node half = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    reply_write_outcome(first->kind ? first->text : NULL, report, half);
    node_write_half(half, false, &text);
    return out_text(buf_slice(&text), e);
}

static bool save_report(int fd, const char *path, yyjson_val *report, struct err *e)
{
    SCOPED(node_free) struct node copy = node_copy_of(report);
    SCOPED(buf_free) struct buf text = { 0 };
    node_write(copy, true, &text);
    buf_add_text(&text, "\n");
    if (ftruncate(fd, 0) < 0 && errno != EINVAL) /* EINVAL: it is not a regular file. */
        return fail_errno(e, "cannot write %s", path);
    return fd_write(fd, buf_slice(&text), path, e);
}

/* Tells of a failure at once, so that the verdict comes last. The first one sets the exit code. */
static void note(bool done, const struct err *failure, struct err *first)
{
    if (done)
        return;
    tell(TONE_BAD, "tacet: %s", failure->text);
    *first = first->kind ? *first : *failure;
}

static bool enter_air_gap(struct err *e)
{
    if (guard_current()->swap == SWAP_EXPOSED)
        return fail_setup(e, "air-gapped mode will not start with swap in clear: %s", swap_fix);
    return confine_air_gap(e);
}

bool conversation_hold(struct app *app, bool one_shot,
                       bool (*talk)(struct conversation *, struct err *), struct err *e)
{
    SCOPED(session_flags_free) struct session_flags flags = { 0 };
    TRY(session_flags_read(app, one_shot, &flags, e));
    SCOPED(fd_close)
    int report_fd = flags.report ? open(flags.report, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (flags.report && report_fd < 0) {
        fail_errno(e, "cannot create %s", flags.report);
        return fail_as_setup(e);
    }
    TRY(flags.plan.mode != MODE_AIR_GAPPED || enter_air_gap(e));
    interrupt_catch();

    struct conversation c = { app, .flags = &flags };
    struct err failure = { 0 }, first = { 0 };
    note(session_start(&flags.plan, interrupt_fd(), &c.session, &failure) &&
             read_documents(&c, &failure) && talk(&c, &failure),
         &failure, &first);
    note(!flags.json || begin_json(&c, &failure), &failure, &first);
    whole_answer_free(&c.whole);
    session_flags_forget(&flags);

    SCOPED(json_free) yyjson_doc *report = NULL;
    note(session_end(c.session, first.kind ? &first : NULL, &report, &failure), &failure, &first);
    app_seal(app);
    yyjson_val *root = yyjson_doc_get_root(report);
    note(!flags.report || save_report(report_fd, flags.report, root, &failure), &failure, &first);
    if (!tell_verdict(root, flags.verbose))
        first.kind = FAILED_WORK;
    note(!flags.json || end_json(&first, root, &failure), &failure, &first);
    *e = (struct err){ .kind = first.kind };
    return !first.kind;
}
