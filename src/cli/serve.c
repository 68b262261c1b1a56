#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "os/interrupt.h"
#include "proxy/api.h"
#include "server/server.h"
#include "vault/keys.h"

enum { USUAL_PORT = 3333 };

static void warn(const char *message)
{
    tell(TONE_WARNING, "tacet: %s", message);
}

bool command_serve(struct app *app, struct err *e)
{
    const char *port_text = NULL;
    const struct flag flags[] = {
        { "port", "N", "3333 by default; 0 for any that is free", .value = &port_text }, { 0 }
    };
    int64_t port = USUAL_PORT;
    TRY(app_begin(app, &(struct usage){ .flags = flags, .leaves_state_alone = true }, e) &&
        flag_int("--port", port_text, 0, UINT16_MAX, &port, e) && app_protect(app, e));
    if (app->config.default_mode == MODE_AIR_GAPPED)
        return fail_setup(
            e, "default_mode is air-gapped, which gives up the network that a server needs");
    app_tidy(app);
    TRY(keys_unlock(&app->vault, e));
    app->vault.ask = NULL;
    interrupt_catch();

    struct server server = { &app->config, &app->vault, &app->tidied, warn,
                             .listening = { (int)port, .token = getenv("TACET_TOKEN") } };
    struct proxy proxy = { &app->config, &app->vault, warn, .token = server.listening.token,
                           .api_port = &server.listening.port };
    server.listening.also = (struct mount){ api_routes, &proxy };
    proxy_prepare(&proxy);
    bool started = server_start(&server, e) &&
                   out_format(e, "Listening on http://127.0.0.1:%d\n", server.listening.port);
    if (started && isatty(STDOUT_FILENO))
        tell(TONE_DIM, "Open that address in a browser. Ctrl-C stops the server.");
    if (started)
        server_run(&server);
    server_stop(&server);
    proxy_stop(&proxy);
    if (started)
        tell(TONE_PLAIN, "tacet: stopped; every session has ended");
    return started;
}
