#include "cli/agent_console.h"

#include <unistd.h>

#include "agent/journal.h"
#include "agent/recipes.h"
#include "cli/input.h"
#include "cli/output.h"

static enum answer ask(const char *facts, bool offers_grant)
{
    tell(TONE_WARNING, "%s", facts);
    int letter = input_choose(offers_grant ? "[d]eny, [o]nce, or grant this [r]ecipe?"
                                           : "[d]eny, or allow [o]nce?");
    return letter == 'r' && offers_grant    ? ANSWER_RECIPE
           : letter == 'o' || letter == 'y' ? ANSWER_ONCE
                                            : ANSWER_DENY;
}

/* Standard error may be a log, so only a terminal is shown the lines that hold content. */
static void show(yyjson_val *event)
{
    const char *text = json_text(event, "text");
    bool is_denial = yyjson_equals_str(yyjson_obj_get(event, "decision"), "deny");
    bool is_malformed = event_is(event, "result") && json_text(event, "reason");
    if (event_is(event, "started") || event_is(event, "resumed") || json_bool(event, "unknown") ||
        (event_is(event, "approval") &&
         yyjson_equals_str(yyjson_obj_get(event, "by"), "no_terminal")))
        tell(event_is(event, "started") ? TONE_DIM : TONE_WARNING, "tacet: %s", text);
    else if (!isatty(STDERR_FILENO) && is_denial)
        tell(TONE_WARNING, "tacet: denied %s (%s)", json_text(event, "tool"),
             json_text(event, "reason"));
    else if (!isatty(STDERR_FILENO) && is_malformed)
        tell(TONE_WARNING, "tacet: reply %d was not an action; 'tacet agent audit' says why",
             (int)json_int(event, "turn"));
    else if (!isatty(STDERR_FILENO))
        return;
    else if (event_is(event, "check"))
        tell(json_bool(event, "ok") ? TONE_GOOD : TONE_DIM, "  %s", text);
    else if (is_denial || is_malformed)
        tell(TONE_WARNING, "  %s", text);
    else if (event_is(event, "action") || event_is(event, "grant"))
        tell(TONE_DIM, "%s", text);
}

struct console agent_console(void)
{
    return (struct console){ isatty(STDIN_FILENO) && isatty(STDERR_FILENO) ? ask : NULL, show };
}

void agent_show_warnings(yyjson_val *described)
{
    size_t i, n;
    yyjson_val *warning;
    yyjson_arr_foreach (yyjson_obj_get(described, "warnings"), i, n, warning)
        tell(TONE_WARNING, "tacet: %s", yyjson_get_str(warning));
}

static void add_texts(const char *heading, yyjson_val *texts, struct buf *out)
{
    size_t i, n;
    yyjson_val *text;
    yyjson_arr_foreach (texts, i, n, text)
        buf_printf(out, "%s  %s\n", i ? "" : heading, yyjson_get_str(text));
}

static void add_checks(yyjson_val *checks, struct buf *out)
{
    size_t i, n;
    yyjson_val *check;
    yyjson_arr_foreach (checks, i, n, check) {
        const char *recipe = json_text(check, "recipe");
        if (yyjson_obj_get(check, "passed"))
            buf_printf(out, "Check %s: %s\n", recipe, json_text(check, "status"));
        else
            buf_printf(out, "Check %s: not run (--approve %s runs it)\n", recipe, recipe);
    }
    buf_add_text(
        out,
        n ? "" : "No check was run: the policy allows no recipe, or no test command was found.\n");
}

/* Below the top of a repository, git passes over every file unless it is told the way there. */
static void add_advice(const struct task *t, const char *output, struct buf *out)
{
    SCOPED(node_free) struct node root = node_new();
    struct node words = put_array(root, "words");
    put_text(words, NULL, "git");
    put_text(words, NULL, "apply");
    if (*t->ws.tree.way)
        put_format(words, NULL, "--directory=%s", t->ws.tree.way);
    put_text(words, NULL, output ? output : "FILE");
    SCOPED(json_free) yyjson_doc *frozen = node_freeze(words);
    buf_add_text(out, "Read the patch, and apply it in the project with: ");
    recipe_add_command(yyjson_doc_get_root(frozen), out);
    buf_add_text(out, "\n");
}

bool agent_show_result(const struct task *t, yyjson_val *result, struct slice patch, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    struct slice summary = json_slice(result, "summary");
    bool prints_patch = patch.n && !json_text(result, "output");
    if (summary.n && (!prints_patch || isatty(STDERR_FILENO)))
        buf_printf(&text, "%s\n\n", summary.p);
    if (t->kind == TASK_INSPECT) {
        add_texts("Files read:\n", yyjson_obj_get(result, "files_read"), &text);
        buf_add_text(&text, t->files_read.n ? "" : "No file was read.\n");
        return out_text(buf_slice(&text), e);
    }
    add_texts("Changed:\n", prints_patch ? NULL : yyjson_obj_get(result, "files"), &text);
    buf_add_text(&text, patch.n ? "" : "Nothing was changed, so there is no patch.\n");
    add_checks(yyjson_obj_get(result, "checks"), &text);
    if (patch.n)
        add_advice(t, json_text(result, "output"), &text);
    TRY(out_text(prints_patch ? patch : buf_slice(&text), e));
    if (prints_patch)
        tell_text(TONE_PLAIN, buf_slice(&text));
    agent_show_warnings(result);
    return true;
}
