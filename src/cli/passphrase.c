#include "cli/passphrase.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/file.h"
#include "base/text.h"
#include "os/interrupt.h"

enum { PASSPHRASE_LIMIT = 4096 };

/* The same words give the same bytes, however the editor or the keyboard wrote them. */
static bool normalise(struct slice text, struct buf *out, struct err *e)
{
    struct slice line = slice_trim(text_without_bom(text));
    if (memchr(line.p, 0, line.n) || utf8_valid_prefix(line) < line.n)
        return fail_setup(e, "the passphrase is not UTF-8 text");
    if (memchr(line.p, '\n', line.n) || memchr(line.p, '\r', line.n))
        return fail_setup(e, "the passphrase must be one line, with nothing else in its file");
    SCOPED(free_scoped) uint8_t *composed = NULL;
    utf8proc_ssize_t n = utf8proc_map(line.p, (utf8proc_ssize_t)line.n, &composed,
                                      UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (n <= 0)
        return fail_setup(e, "the passphrase is empty");
    buf_add(out, (struct slice){ composed, (size_t)n });
    return true;
}

static bool from_file(const char *path, struct buf *out, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    return (file_read(path, PASSPHRASE_LIMIT, &text, e) || fail_as_setup(e)) &&
           normalise(buf_slice(&text), out, e);
}

static bool from_terminal(const char *prompt, const char *otherwise, struct buf *out, struct err *e)
{
    SCOPED(fd_close) int fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    SCOPED(buf_free) struct buf text = { 0 };
    struct termios before;
    if (fd < 0 || tcgetattr(fd, &before) < 0)
        return fail_setup(e, "a passphrase is needed, and there is no terminal: %s", otherwise);
    struct termios hidden = before;
    hidden.c_lflag = (hidden.c_lflag & ~(tcflag_t)ECHO) | ECHONL | ICANON;
    interrupt_catch();
    tcsetattr(fd, TCSAFLUSH, &hidden);
    /* A signal that comes just before read() would not interrupt it. */
    struct pollfd fds[] = { { interrupt_fd(), POLLIN, 0 }, { fd, POLLIN, 0 } };
    ssize_t n = fd_write(fd, slice_of(prompt), "to the terminal", e) &&
                        poll(fds, COUNT(fds), -1) > 0 && !fds[0].revents
                    ? read(fd, buf_room(&text, PASSPHRASE_LIMIT), PASSPHRASE_LIMIT)
                    : -1;
    tcsetattr(fd, TCSANOW, &before);
    if (n < 0)
        return interrupt_pending() ? fail_interrupted(e) : fail_errno(e, "cannot use the terminal");
    buf_grew(&text, (size_t)n);
    return normalise(buf_slice(&text), out, e);
}

bool passphrase_ask(int attempt, struct buf *out, struct err *e)
{
    const char *file = getenv("TACET_PASSPHRASE_FILE");
    if (file && *file)
        return attempt ? fail_setup(e, "%s does not hold the vault's passphrase", file)
                       : from_file(file, out, e);
    return from_terminal(attempt ? "That is not it. Passphrase: " : "The vault's passphrase: ",
                         "set TACET_PASSPHRASE_FILE", out, e);
}

bool passphrase_choose(const char *file, struct buf *out, struct err *e)
{
    SCOPED(buf_free) struct buf again = { 0 };
    if (file)
        return from_file(file, out, e);
    TRY(from_terminal("New passphrase: ", "use --file", out, e) &&
        from_terminal("Again: ", "use --file", &again, e));
    return slice_equal(buf_slice(out), buf_slice(&again)) ||
           fail_setup(e, "the two differ, so nothing was changed");
}
