#include "cli/input.h"

#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/output.h"
#include "os/interrupt.h"
#include "session/session.h"

enum { STEP = 65536, HISTORY_LINES = 200, IDLE_MS = 1000 };

static const char fence[] = "\"\"\"";
/* libedit's callbacks have no context of their own. */
static const char *shown_prompt;
static const struct input *waiting;
static struct err idle_failure;

/* Like read(), but a caught signal interrupts it even if it came just before. */
static ssize_t read_input(void *into, size_t n)
{
    struct pollfd fds[] = { { interrupt_fd(), POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
    scrub_registers();
    long ready;
    while (!(ready = TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), waiting->idle ? IDLE_MS : -1))))
        if (!waiting->idle(waiting->context, &idle_failure))
            return -1;
    if (ready < 0)
        return -1;
    errno = EINTR;
    return fds[0].revents ? -1 : read(STDIN_FILENO, into, n);
}

static bool fail_reading(struct err *e)
{
    *e = idle_failure;
    if (e->kind)
        return false;
    return interrupt_pending() ? fail_interrupted(e) : fail_errno(e, "cannot read the prompt");
}

static bool check_size(const struct buf *text, struct err *e)
{
    return text->n <= PROMPT_LIMIT ||
           fail_setup(e, "the prompt is larger than the limit of %s", size_text(PROMPT_LIMIT).text);
}

static bool read_more(struct input *input, struct err *e)
{
    waiting = input;
    ssize_t n = read_input(buf_room(&input->unread, STEP), STEP);
    if (n < 0)
        return fail_reading(e);
    buf_grew(&input->unread, (size_t)n);
    input->ended = n == 0;
    return check_size(&input->unread, e);
}

static void add_line(struct buf *out, struct slice line)
{
    line = text_without_bom(line);
    while (line.n && (line.p[line.n - 1] == '\n' || line.p[line.n - 1] == '\r'))
        line.n--;
    /* Blank lines at the start are dropped; indentation is not. */
    if (out->n || slice_trim(line).n) {
        buf_add(out, line);
        buf_add_text(out, "\n");
    }
}

static void trim_end(struct buf *text)
{
    struct slice core = slice_trim(buf_slice(text));
    buf_truncate(text, core.n ? (size_t)(core.p - text->p) + core.n : 0);
}

bool input_read_all(struct buf *out, struct err *e)
{
    SCOPED(input_free) struct input input = { 0 };
    while (!input.ended)
        TRY(read_more(&input, e));
    for (struct slice rest = buf_slice(&input.unread), line; take_line(&rest, &line);)
        add_line(out, line);
    trim_end(out);
    return true;
}

static char *prompt_text(EditLine *editor)
{
    (void)editor;
    return (char *)shown_prompt;
}

static int read_character(EditLine *editor, wchar_t *out)
{
    (void)editor;
    mbstate_t state = { 0 };
    for (char byte;;) {
        ssize_t n = read_input(&byte, 1);
        if (n <= 0)
            return (int)n;
        size_t used = mbrtowc(out, &byte, 1, &state);
        if (used == (size_t)-1)
            *out = L'\xfffd';
        if (used != (size_t)-2)
            return 1;
    }
}

/* The terminal brackets a paste, so that its line ends do not send the message. */
static unsigned char take_paste(EditLine *editor, int key)
{
    (void)key;
    static const wchar_t end[] = L"\033[201~";
    size_t matched = 0;
    for (wchar_t c, before = 0; end[matched] && read_character(editor, &c) == 1; before = c) {
        matched = c == end[matched] ? matched + 1 : c == end[0];
        if (!matched && !(c == L'\n' && before == L'\r'))
            el_winsertstr(editor, (wchar_t[]){ c == L'\r' ? L'\n' : c, 0 });
    }
    return CC_REFRESH;
}

static void open_editor(struct input *input)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    input->editor = must_have(el_init("tacet", stdin, stderr, stderr));
    input->history = must_have(history_init());
    history(input->history, &(HistEvent){ 0 }, H_SETSIZE, HISTORY_LINES);
    el_set(input->editor, EL_EDITOR, "emacs");
    el_set(input->editor, EL_PROMPT, prompt_text);
    el_set(input->editor, EL_HIST, history, input->history);
    el_wset(input->editor, EL_GETCFN, read_character);
    el_wset(input->editor, EL_ADDFN, L"take-paste", L"Take a paste", take_paste);
    el_set(input->editor, EL_BIND, "\\e[200~", "take-paste", NULL);
    el_set(input->editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_set(input->editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
}

static bool edit_line(struct input *input, struct buf *line, struct err *e)
{
    int count = 0;
    waiting = input;
    el_resize(input->editor);
    /* libedit would show the prompt first, and lose a Ctrl-D that answers it at once. */
    el_set(input->editor, EL_PREP_TERM, 1);
    fputs("\033[?2004h", stderr);
    const char *text = el_gets(input->editor, &count);
    fputs(text ? "\033[?2004l" : "\033[?2004l\n", stderr);
    if (interrupt_pending() || count < 0)
        return fail_reading(e);
    input->ended = !text;
    buf_add_text(line, text);
    if (slice_trim(buf_slice(line)).n)
        history(input->history, &(HistEvent){ 0 }, H_ENTER, text);
    return true;
}

static bool read_line(struct input *input, struct buf *line, struct err *e)
{
    buf_truncate(line, 0);
    if (!input->editor && isatty(STDIN_FILENO) && isatty(STDERR_FILENO))
        open_editor(input);
    if (input->editor)
        return edit_line(input, line, e);
    size_t end;
    while ((end = slice_find(buf_slice(&input->unread), slice_of("\n"))) == input->unread.n &&
           !input->ended)
        TRY(read_more(input, e));
    buf_add(line, (struct slice){ input->unread.p, end });
    buf_drop_front(&input->unread, end + 1);
    return true;
}

bool input_read_message(struct input *input, struct buf *out, struct err *e)
{
    SCOPED(buf_free) struct buf line = { 0 };
    buf_truncate(out, 0);
    for (bool fenced = false; !input->ended || input->unread.n;) {
        shown_prompt = fenced ? "... " : "> ";
        TRY(read_line(input, &line, e));
        if (slice_equal(slice_trim(text_without_bom(buf_slice(&line))), slice_of(fence)))
            fenced = !fenced;
        else
            add_line(out, buf_slice(&line));
        TRY(check_size(out, e));
        if (!fenced && out->n)
            break;
    }
    trim_end(out);
    return true;
}

void input_take_argument(const char *argument, struct buf *out)
{
    buf_add_text(out, out->n ? " " : "");
    buf_add_text(out, argument);
    explicit_bzero((char *)argument, strlen(argument));
}

int input_choose(const char *question)
{
    char answer[64] = "";
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return 0;
    tell_text(TONE_WARNING, slice_of(question));
    tell_text(TONE_PLAIN, slice_of(" "));
    waiting = &(const struct input){ 0 };
    ssize_t n = read_input(answer, sizeof answer - 1);
    waiting = NULL;
    TRY(n > 0);
    return answer[1] == '\n' || !strcasecmp(answer, "yes\n") || !strcasecmp(answer, "once\n") ||
                   !strcasecmp(answer, "recipe\n")
               ? *answer | 0x20
               : 0;
}

bool input_confirm(const char *question)
{
    SCOPED(free_scoped) char *whole = text_format("%s [y/N]", question);
    return input_choose(whole) == 'y';
}

void input_free(struct input *input)
{
    if (input->editor)
        el_end(input->editor);
    if (input->history)
        history_end(input->history);
    buf_free(&input->unread);
    *input = (struct input){ 0 };
    waiting = NULL;
}
