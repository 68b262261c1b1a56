#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/conversation.h"
#include "cli/input.h"

static bool stdin_is_piped(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
}

static bool ask_once(struct conversation *c, struct err *e)
{
    SCOPED(buf_free) struct buf prompt = { 0 };
    struct slice argument = buf_slice(&c->flags->prompt);
    if (c->flags->from_stdin || (argument.n ? stdin_is_piped() : !isatty(STDIN_FILENO))) {
        TRY(input_read_all(&prompt, e));
    } else if (!argument.n) {
        SCOPED(input_free) struct input input = { 0 };
        TRY(input_read_message(&input, &prompt, e));
    }
    /* With both, the argument is the question about what was piped. */
    buf_add_text(&prompt, prompt.n && argument.n ? "\n\n" : "");
    buf_add(&prompt, argument);
    return conversation_ask(c, buf_slice(&prompt), e);
}

bool command_run(struct app *app, struct err *e)
{
    return conversation_hold(app, true, ask_once, e);
}
