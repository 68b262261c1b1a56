#include "cli/command.h"

#include <getopt.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/passphrase.h"
#include "os/guard.h"

enum { FIRST_FLAG = 256, OPERAND = 1 };

static _Noreturn void print_and_exit(const struct buf *text)
{
    _exit(out_text(buf_slice(text), &(struct err){ 0 }) ? 0 : FAILED_WORK);
}

static void describe_commands(const struct app *app, const struct command *commands,
                              struct buf *out)
{
    buf_printf(out, "%s\n\nUsage: %s COMMAND [--help]\n\n", app->summary, buf_text(&app->name));
    for (; commands->name; commands++)
        buf_printf(out, "  %-12s %s\n", commands->name, commands->summary);
}

bool command_dispatch(struct app *app, const struct command *commands, struct err *e)
{
    const char *word = app->argc ? app->argv[0] : "--help";
    for (const struct command *c = commands; c->name; c++) {
        if (strcmp(word, c->name) != 0)
            continue;
        buf_printf(&app->name, " %s", c->name);
        app->summary = c->summary;
        app->argv++, app->argc--;
        return c->run ? c->run(app, e) : command_dispatch(app, c->subcommands, e);
    }
    SCOPED(buf_free) struct buf help = { 0 };
    describe_commands(app, commands, &help);
    if (!app->argc)
        return fail_setup(e, "a command is needed. %s", buf_text(&help));
    if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"))
        print_and_exit(&help);
    return fail_setup(e, "unknown %s '%.40s'; see '%s --help'", *word == '-' ? "flag" : "command",
                      word, buf_text(&app->name));
}

static _Noreturn void print_help(const struct app *app, const struct usage *usage,
                                 const struct flag *flags)
{
    struct buf help = { 0 };
    buf_printf(&help, "%s\n\nUsage: %s [FLAGS] %s\n\n", app->summary, buf_text(&app->name),
               usage->operands ? usage->operands : "");
    for (; flags->name; flags++)
        buf_printf(&help, "  --%s %-*s %s\n", flags->name, 20 - (int)strlen(flags->name),
                   flags->value_name ? flags->value_name : "", flags->help);
    print_and_exit(&help);
}

/* Leaves the operands, in order, at the front of app->argv. */
static bool parse(struct app *app, const struct flag *flags, struct err *e)
{
    struct option options[MOST_FLAGS] = { 0 };
    for (int i = 0; flags[i].name; i++)
        options[i] =
            (struct option){ flags[i].name, flags[i].value_name != NULL, NULL, FIRST_FLAG + i };
    char **words = app->argv - 1; /* getopt skips the first */
    int count = app->argc + 1, found;
    app->argc = 0;
    for (int at = 1; (found = getopt_long(count, words, "-:", options, NULL)) != -1; at = optind) {
        int shown = (int)strcspn(words[at], "= \n"); /* The rest may be a prompt. */
        if (found == ':')
            return fail_setup(e, "%s needs a value", words[at]);
        if (found == '?')
            return fail_setup(e, "unknown flag '%.*s'; see '%s --help'", shown, words[at],
                              buf_text(&app->name));
        if (found == OPERAND)
            app->argv[app->argc++] = optarg;
        else if (flags[found - FIRST_FLAG].values)
            buf_add_listed(flags[found - FIRST_FLAG].values, optarg);
        else if (flags[found - FIRST_FLAG].value_name)
            *flags[found - FIRST_FLAG].value = optarg;
        else
            *flags[found - FIRST_FLAG].present = true;
    }
    while (optind < count)
        app->argv[app->argc++] = words[optind++];
    return true;
}

void flags_add(struct flag *flags, struct flag flag)
{
    while (flags->name)
        flags++;
    *flags = flag;
}

bool app_begin(struct app *app, const struct usage *usage, struct err *e)
{
    struct flag flags[MOST_FLAGS] = { 0 };
    bool help = false;
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++)
        flags_add(flags, *flag);
    if (usage->takes_json)
        flags_add(flags, (struct flag){ "json", NULL, "Print JSON", .present = &app->json });
    flags_add(flags, (struct flag){ "config", "FILE", "Use this config file",
                                    .value = &app->config_path });
    flags_add(flags, (struct flag){ "help", NULL, "Show this help", .present = &help });
    for (int i = 0; i < app->argc && strcmp(app->argv[i], "--") != 0; i++)
        help |= i == 0 && strcmp(app->argv[i], "-h") == 0;
    TRY(help || parse(app, flags, e));
    if (help)
        print_help(app, usage, flags);
    if (app->argc < usage->least || app->argc > usage->most)
        return fail_setup(e, "too %s arguments. Usage: %s [FLAGS] %s",
                          app->argc < usage->least ? "few" : "many", buf_text(&app->name),
                          usage->operands ? usage->operands : "");
    TRY(config_load(app->config_path, &app->config, e));
    ledger_init(&app->ledger, &app->config);
    app->vault = (struct vault){ app->config.state, &app->ledger, .ask = passphrase_ask };
    if (!usage->leaves_state_alone)
        app_tidy(app);
    return true;
}

void app_tidy(struct app *app)
{
    struct err e;
    if (!retention_reconcile(&app->vault, NULL, &app->tidied, &e))
        tell(TONE_WARNING, "tacet: the vault needs attention: %s", e.text);
}

void app_seal(struct app *app)
{
    struct err e;
    if (!ledger_checkpoint(&app->ledger, &e))
        tell(TONE_WARNING, "tacet: %s", e.text);
    app->ledger.unsealed = false; /* Once is enough to be told. */
}

void app_free(struct app *app)
{
    explicit_bzero(&app->vault, sizeof app->vault);
    tallies_free(&app->tidied);
    ledger_free(&app->ledger);
    config_free(&app->config);
    buf_free(&app->name);
}

bool app_protect(struct app *app, struct err *e)
{
    app_seal(app);
    if (!guard_current())
        swap_restart_in_scope(app->whole_argv);
    return guard_begin(-1, e);
}

bool flag_int(const char *name, const char *text, int64_t min, int64_t max, int64_t *out,
              struct err *e)
{
    const struct field fields[] = { { name, FIELD_INT, .min = min, .max = max }, { 0 } };
    return !text || schema_set(fields, name, text, name, out, e);
}
