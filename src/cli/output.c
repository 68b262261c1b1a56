#include "cli/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/stamp.h"
#include "base/text.h"
#include "os/guard.h"
#include "os/interrupt.h"

enum { MOST_COLUMNS = 16, BAR_WIDTH = 24, REDRAW_US = 100000, OUTPUT_BATCH = 65536 };

static int64_t bar_drawn_at; /* 0 when there is no bar */

static bool write_all(int fd, struct slice s, struct err *e)
{
    scrub_registers();
    while (s.n) {
        struct pollfd fds[] = { { fd, POLLOUT, 0 }, { interrupt_fd(), POLLIN, 0 } };
        if (TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), -1)) > 0 && !fds[0].revents)
            return fail_interrupted(e);
        /* A pipe that polls as writable takes this much without blocking. */
        ssize_t n = write(fd, s.p, interrupt_fd() >= 0 && s.n > PIPE_BUF ? PIPE_BUF : s.n);
        if (n < 0 && errno != EINTR && errno != EAGAIN)
            return fail_errno(e, "cannot write to standard output");
        s = slice_from(s, n < 0 ? 0 : (size_t)n);
    }
    return true;
}

static void write_aside(struct slice s)
{
    write_all(STDERR_FILENO, s, &(struct err){ 0 });
}

void progress_clear(void)
{
    if (bar_drawn_at)
        write_aside(slice_of("\r\033[K"));
    bar_drawn_at = 0;
}

bool out_text(struct slice text, struct err *e)
{
    progress_clear();
    if (!isatty(STDOUT_FILENO))
        return write_all(STDOUT_FILENO, text, e);
    SCOPED(buf_free) struct buf inert = { 0 };
    text_add_inert(&inert, text);
    return write_all(STDOUT_FILENO, buf_slice(&inert), e);
}

bool out_format(struct err *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *text = text_format_list(format, args);
    va_end(args);
    return out_text(slice_of(text), e);
}

bool out_json(struct node value, bool pretty, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    node_write(value, pretty, &text);
    buf_add_text(&text, "\n");
    return out_text(buf_slice(&text), e);
}

void add_cell(struct buf *rows, struct slice text, const char *after)
{
    SCOPED(buf_free) struct buf inert = { 0 };
    text_add_inert(&inert, text);
    for (size_t i = 0; i < inert.n; i++)
        inert.p[i] = inert.p[i] == '\t' || inert.p[i] == '\n' ? ' ' : inert.p[i];
    buf_printf(rows, "%s%s", buf_text(&inert), after);
}

struct timestamp time_cell(const char *rfc3339)
{
    struct timestamp cell = { "-" };
    if (rfc3339 && strlen(rfc3339) > strlen("2000-01-01T00:00:00"))
        snprintf(cell.text, sizeof cell.text, "%.10s %.8s UTC", rfc3339, rfc3339 + 11);
    return cell;
}

bool out_when_full(struct buf *text, struct err *e)
{
    if (text->n < OUTPUT_BATCH)
        return true;
    bool written = out_text(buf_slice(text), e);
    buf_truncate(text, 0);
    return written;
}

static size_t width_of(struct slice cell)
{
    size_t width = 0;
    int32_t code;
    for (utf8proc_ssize_t n; cell.n; cell = slice_from(cell, n > 0 ? (size_t)n : 1)) {
        n = utf8proc_iterate(cell.p, (utf8proc_ssize_t)cell.n, &code);
        width += n > 0 ? (size_t)utf8proc_charwidth(code) : 1;
    }
    return width;
}

/* Widens `widths` to fit the rows and, given `out`, lays them out there. */
static void lay_out(struct slice rows, size_t widths[MOST_COLUMNS], struct buf *out)
{
    for (struct slice line; take_line(&rows, &line);) {
        for (size_t column = 0; line.n && column < MOST_COLUMNS; column++) {
            struct slice cell = { line.p, slice_find(line, slice_of("\t")) };
            size_t width = width_of(cell);
            line = slice_from(line, cell.n + 1);
            widths[column] = width > widths[column] ? width : widths[column];
            if (out)
                buf_printf(out, "%.*s%*s", (int)cell.n, cell.p,
                           line.n ? (int)(widths[column] - width + 2) : 0, "");
        }
        if (out)
            buf_add_text(out, "\n");
    }
}

bool out_table(const struct buf *rows, struct err *e)
{
    size_t widths[MOST_COLUMNS] = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    lay_out(buf_slice(rows), widths, NULL);
    lay_out(buf_slice(rows), widths, &text);
    return out_text(buf_slice(&text), e);
}

static bool aside_is_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

void tell_text(enum tone tone, struct slice text)
{
    static const char *const colours[] = { "", "\033[2m", "\033[32m", "\033[33m", "\033[31m" };
    const char *no_colour = getenv("NO_COLOR");
    bool coloured = tone != TONE_PLAIN && aside_is_terminal() && !(no_colour && *no_colour);
    SCOPED(buf_free) struct buf shown = { 0 };
    buf_add_text(&shown, coloured ? colours[tone] : "");
    text_add_inert(&shown, text);
    buf_add_text(&shown, coloured ? "\033[0m" : "");
    progress_clear();
    write_aside(buf_slice(&shown));
}

void tell(enum tone tone, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *text = text_format_list(format, args);
    va_end(args);
    SCOPED(free_scoped) char *line = text_format("%s\n", text);
    tell_text(tone, slice_of(line));
}

void progress_show(const char *label, uint64_t done, uint64_t total, bool counts_bytes)
{
    if (monotonic_us() - bar_drawn_at < REDRAW_US || !aside_is_terminal())
        return;
    double share = done < total ? (double)done / (double)total : total > 0;
    SCOPED(buf_free) struct buf line = { 0 };
    buf_add_text(&line,
                 "\r\033[?7l"); /* No wrapping, so that one line is all there is to redraw. */
    text_add_inert(&line, slice_of(label));
    buf_add_text(&line, " ");
    for (int i = 0; i < BAR_WIDTH; i++)
        buf_add_text(&line, i < (int)(share * BAR_WIDTH) ? "█" : "░");
    buf_printf(&line, " %3.0f%%", share * 100);
    if (counts_bytes)
        buf_printf(&line, "  %s of %s", size_text(done).text, size_text(total).text);
    buf_add_text(&line, "\033[K\033[?7h");
    write_aside(buf_slice(&line));
    bar_drawn_at = monotonic_us();
}

static void show_count(void *context, const char *label, uint64_t done, uint64_t total)
{
    (void)context;
    progress_show(label, done, total, false);
}

const struct watcher progress_bar = { .tell = show_count };
