#include <signal.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/conversation.h"
#include "cli/input.h"
#include "cli/output.h"
#include "os/interrupt.h"

static const char help[] = "Ctrl-C stops an answer. /end or Ctrl-D ends the chat and wipes it. "
                           "\"\"\" opens and closes a message of several lines.";

static bool is_one_of(const struct buf *message, const char *const *words)
{
    while (*words && strcasecmp(buf_text(message), *words) != 0)
        words++;
    return *words;
}

/* Whether the chat can go on after a turn has failed. */
static bool recover(struct conversation *c, const struct err *e, bool interactive)
{
    bool stopped = e->kind == FAILED_INTERRUPTED && interrupt_pending() == SIGINT;
    if (!session_is_usable(c->session) || !(stopped || (interactive && e->kind == FAILED_SETUP)))
        return false;
    interrupt_clear();
    tell(TONE_WARNING, "tacet: %s; that turn is not kept", stopped ? "stopped" : e->text);
    return true;
}

static bool idle(void *context, struct err *e)
{
    struct conversation *c = context;
    app_seal(c->app);
    return session_check(c->session, e);
}

static void show_last_turn(const struct transcript *transcript)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (transcript->count)
        transcript_add_text(transcript, transcript->count - 1, &text);
    tell_text(TONE_DIM, buf_slice(&text));
}

static bool converse(struct conversation *c, struct err *e)
{
    SCOPED(input_free) struct input input = { idle, .context = c };
    SCOPED(buf_free) struct buf message = { 0 };
    bool interactive = isatty(STDIN_FILENO);
    if (interactive)
        tell(TONE_DIM, "%s, %s mode. %s", c->flags->model.name, mode_names[c->flags->plan.mode],
             help);
    if (interactive)
        show_last_turn(session_transcript(c->session));
    for (;;) {
        if (!input_read_message(&input, &message, e)) {
            TRY(interactive && interrupt_pending() == SIGINT);
            interrupt_clear();
            tell(TONE_DIM, "/end or Ctrl-D ends the chat.");
        } else if (!message.n || is_one_of(&message, (const char *[]){ "/end", "/bye", "/exit",
                                                                       "/quit", NULL })) {
            return true;
        } else if (is_one_of(&message, (const char *[]){ "/help", "/?", NULL })) {
            tell(TONE_DIM, "%s", help);
        } else {
            TRY(conversation_ask(c, buf_slice(&message), e) || recover(c, e, interactive));
            tell_text(TONE_PLAIN, slice_of(interactive ? "\n" : ""));
        }
    }
}

bool command_chat(struct app *app, struct err *e)
{
    return conversation_hold(app, false, converse, e);
}
