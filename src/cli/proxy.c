#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/kept.h"
#include "cli/output.h"
#include "os/interrupt.h"
#include "os/spawn.h"
#include "proxy/api.h"

enum { USUAL_PORT = 19099, TICK_MS = 1000, TICKS_TO_RECONCILE = 5, SIGN_EVERY = 100000 };

struct run {
    struct proxy proxy;
    struct listening api;
    int64_t port, api_port; /* negative unless they were given */
    pid_t child;
};

static void warn(const char *message)
{
    tell(TONE_WARNING, "tacet: %s", message);
}

static void put_error(const char *path, unsigned status, const char *message, struct node reply)
{
    (void)path, (void)status;
    put_text(reply, "error", message);
}

static bool read_flags(struct app *app, struct run *r, struct err *e)
{
    const char *port = NULL, *api_port = NULL, *upstream = NULL, *window = NULL, *duration = NULL;
    struct proxy *p = &r->proxy;
    const struct flag flags[] = {
        { "port", "N", "19099 by default, and any that is free with a command", .value = &port },
        { "upstream", "URL", "Send everything there, and not by /openai, /anthropic...",
          .value = &upstream },
        { "api-port", "N", "For the context API: 19100 by default, if it is free",
          .value = &api_port },
        { "ctx", "N", "The window of every model, in tokens", .value = &window },
        { "store-content", NULL, "Keep requests and replies too, encrypted",
          .present = &p->plan.stores_content },
        { "retain-for", "TIME", "Destroy the key and any content after 90m, 12h, 7d...",
          .value = &duration },
        { 0 },
    };
    TRY(app_begin(
            app,
            &(struct usage){ "[-- COMMAND...]", 0, INT32_MAX, flags, .leaves_state_alone = true },
            e) &&
        flag_int("--port", port, 0, UINT16_MAX, &r->port, e) &&
        flag_int("--api-port", api_port, 0, UINT16_MAX, &r->api_port, e) &&
        flag_int("--ctx", window, 1, MOST_WINDOW, &p->window, e) &&
        kept_duration("--retain-for", duration, &p->plan.retention, e));
    app->argv[app->argc] = NULL;
    if (app->config.default_mode == MODE_AIR_GAPPED)
        return fail_setup(
            e, "default_mode is air-gapped, which gives up the network that a proxy needs");
    if (upstream)
        return upstreams_set(&p->upstreams, "", upstream, e) || fail_within(e, "--upstream");
    upstreams_add_named(&p->upstreams, &app->config);
    return !app->argc || upstreams_follow_environment(&p->upstreams, e);
}

/* The proxy is of use without its API's usual port, which another proxy may have. */
static bool listen_both(struct run *r, bool has_command, struct err *e)
{
    int port = r->port >= 0 ? (int)r->port : has_command ? 0 : USUAL_PORT;
    r->api = (struct listening){ r->api_port < 0 ? USUAL_API_PORT : (int)r->api_port, api_routes,
                                 &r->proxy, r->proxy.token, .put_error = put_error };
    TRY(proxy_open(&r->proxy, &port, NULL, e));
    r->port = port;
    if (http_listen(&r->api, e))
        return true;
    http_stop(&r->api);
    r->api.port = 0;
    return r->api_port < 0 && http_listen(&r->api, e);
}

static bool announce(const struct app *app, const struct run *r, struct err *e)
{
    SCOPED(buf_free) struct buf names = { 0 };
    const struct buf *all = &r->proxy.upstreams;
    for (size_t i = 0; i < BUF_COUNT(all, struct upstream); i++)
        if (*BUF_ITEMS(all, struct upstream)[i].name)
            buf_printf(&names, " /%s", BUF_ITEMS(all, struct upstream)[i].name);
    if (app->argc) {
        tell(TONE_DIM, "tacet: recording through http://127.0.0.1:%d; API on http://127.0.0.1:%d",
             (int)r->port, r->api.port);
        return true;
    }
    TRY(out_format(e, "Listening on http://127.0.0.1:%d\nAPI on http://127.0.0.1:%d\n",
                   (int)r->port, r->api.port));
    if (names.n)
        tell(TONE_DIM, "End a client's base URL with one of:%s", buf_text(&names));
    return true;
}

static bool start_child(const struct app *app, struct run *r, struct err *e)
{
    SCOPED(upstreams_environment_free)
    struct buf environment = upstreams_environment(&r->proxy.upstreams, (int)r->port);
    const struct spawn plan = {
        (const char *const *)app->argv, BUF_ITEMS(&environment, const char *), { 0, 1, 2 }, 3
    };
    mode_t ours = umask(app->users_umask);
    bool started = spawn_in_foreground(&plan, &r->child, e);
    umask(ours);
    return started || fail_as_setup(e);
}

/* The terminal gives the command its own Ctrl-C, and what to make of it is the command's affair. */
static void keep_house(struct app *app, const struct run *r)
{
    SCOPED(fd_close) int ended = r->child ? (int)syscall(SYS_pidfd_open, r->child, 0) : -1;
    bool told_of_ledger = false, has_passed_signal = false;
    for (int64_t ticks = 1; r->child ? !fd_is_readable(ended) : !interrupt_pending(); ticks++) {
        struct pollfd fds[] = { { has_passed_signal ? -1 : interrupt_fd(), POLLIN, 0 },
                                { ended, POLLIN, 0 } };
        SCOPED(tallies_free) struct tallies tallies = { 0 };
        struct err e;
        poll(fds, COUNT(fds), TICK_MS);
        if (r->child)
            interrupt_clear();
        if (r->child && interrupt_pending() && !has_passed_signal)
            has_passed_signal = kill(r->child, interrupt_pending()) == 0;
        if (ticks % TICKS_TO_RECONCILE == 0) /* The next command tells of a failure. */
            (void)!retention_reconcile(&app->vault, NULL, &tallies, &e);
        bool is_signed = ledger_checkpoint(&app->ledger, &e);
        if (!is_signed && !told_of_ledger)
            warn(e.text);
        told_of_ledger = !is_signed;
    }
}

static bool end_like(int status, struct err *e)
{
    *e = (struct err){ .kind = (enum failure)(WIFSIGNALED(status) ? 128 + WTERMSIG(status)
                                                                  : WEXITSTATUS(status)) };
    return !status;
}

static bool run(struct app *app, struct run *r, struct err *e)
{
    struct rlimit files;
    TRY(read_flags(app, r, e) && app_protect(app, e));
    app_tidy(app);
    app->vault.ask = NULL;
    app->ledger.sign_every = SIGN_EVERY; /* keep_house() signs every second. */
    interrupt_catch();
    proxy_prepare(&r->proxy);
    TRY(listen_both(r, app->argc, e) && announce(app, r, e) &&
        (!app->argc || start_child(app, r, e)));
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    keep_house(app, r);
    return true;
}

bool command_proxy(struct app *app, struct err *e)
{
    struct run r = { { &app->config, &app->vault, warn, getenv("TACET_TOKEN"),
                       .api_port = &r.api.port },
                     .port = -1,
                     .api_port = -1 };
    bool ran = run(app, &r, e);
    http_stop(&r.api);
    proxy_stop(&r.proxy);
    TRY(ran);
    int64_t calls = (int64_t)r.proxy.recorder.written / 2;
    tell(TONE_PLAIN, "tacet: stopped after %jd model call%s%s", (intmax_t)calls,
         calls == 1 ? "" : "s", calls ? "; see 'tacet context health'" : "");
    return !r.child || end_like(spawn_reap(r.child), e);
}
