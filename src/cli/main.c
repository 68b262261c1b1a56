#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/version.h"
#include "os/wiping_heap.h"

static const struct command commands[] = {
    { "run", "Ask one private question", .run = command_run },
    { "chat", "Hold a private conversation", .run = command_chat },
    { "serve", "Serve the HTTP API, and an OpenAI-compatible one", .run = command_serve },
    { "proxy", "Record what another program sends to any model", .run = command_proxy },
    { "model", "List, fetch, add and remove models", .subcommands = model_commands },
    { "corpus", "Read your documents in, search them, and destroy them",
      .subcommands = corpus_commands },
    { "agent", "Have a confined model propose a patch", .subcommands = agent_commands },
    { "session", "Show, keep and destroy retained sessions", .subcommands = session_commands },
    { "vault", "Set a passphrase, or destroy everything", .subcommands = vault_commands },
    { "context", "See the shape of what a model saw", .subcommands = context_commands },
    { "log", "Read, verify and prove the ledger", .subcommands = log_commands },
    { "validate", "Test the wipe with canaries", .run = command_validate },
    { "doctor", "Check the set-up, and what this machine can promise", .run = command_doctor },
    { 0 },
};

static bool is(const char *word, const char *flag)
{
    size_t n = strlen(flag);
    return strncmp(word, flag, n) == 0 && (word[n] == 0 || word[n] == '=');
}

/* Puts the command first. --config may come before it, and NullContext's spellings have none. */
static void arrange(struct app *app, int argc, char **argv, char **words)
{
    static const struct {
        const char *flag, *words[2];
        bool replaces;
    } spellings[] = {
        { "--list-sessions", { "session", "list" }, true },
        { "--show-report", { "session", "report" }, true },
        { "--stdin", { "run" }, false },
        { "--mode", { "run" }, false },
        { "--persistent", { "run" }, false },
    };
    int first = 1, replaced = 0;
    if (argc > 2 && is(argv[1], "--config")) {
        const char *equals = strchr(argv[1], '=');
        app->config_path = equals ? equals + 1 : argv[2];
        first = equals ? 2 : 3;
    }
    app->argv = words + 1;
    for (size_t s = 0; first < argc && argv[first][0] == '-' && s < COUNT(spellings); s++) {
        for (int i = first; i < argc && !app->argc; i++) {
            if (!is(argv[i], spellings[s].flag))
                continue;
            for (int w = 0; w < 2 && spellings[s].words[w]; w++)
                app->argv[app->argc++] = (char *)spellings[s].words[w];
            replaced = spellings[s].replaces ? i : 0;
        }
    }
    for (int i = first; i < argc; i++)
        if (i != replaced || strchr(argv[i], '='))
            app->argv[app->argc++] = i == replaced ? strchr(argv[i], '=') + 1 : argv[i];
}

static bool start(struct app *app, struct err *e)
{
    /* Were one of the standard three closed, output would land in whatever was opened next. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return fail_errno(e, "cannot open /dev/null");
    if (sodium_init() < 0)
        return fail_setup(e, "libsodium cannot start");
    if (app->argc == 1 && strcmp(app->argv[0], "--version") == 0)
        return version_print(e);
    return command_dispatch(app, commands, e);
}

int main(int argc, char **argv)
{
    wiping_heap_begin();
    mode_t users_umask = umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    SCOPED(free_scoped) char **words = must_have(calloc((size_t)argc + 4, sizeof *words));
    struct app app = { .whole_argv = argv,
                       .users_umask = users_umask,
                       .summary = "tacet runs language models on this machine, and forgets." };
    struct err e = { .kind = FAILED_WORK };
    buf_add_text(&app.name, "tacet");
    arrange(&app, argc, argv, words);
    bool done = start(&app, &e);
    if (!done && e.text[0])
        tell(TONE_BAD, "tacet: %s", e.text);
    app_seal(&app);
    app_free(&app);
    return done ? 0 : (int)e.kind;
}
