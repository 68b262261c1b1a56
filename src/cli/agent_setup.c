/* The commands that need no model: init, dry-run and sandbox-run. */
#include <libgen.h>
#include <unistd.h>

#include "agent/approval.h"
#include "agent/checks.h"
#include "agent/controller.h"
#include "agent/export.h"
#include "agent/recipes.h"
#include "base/file.h"
#include "cli/agent.h"
#include "cli/output.h"
#include "os/interrupt.h"

bool agent_init(struct app *app, struct err *e)
{
    const char *workspace = ".", *output = NULL, *source = NULL;
    bool force = false;
    const struct flag flags[] = {
        { "output", "FILE", "Write it there, and not in the config folder", .value = &output },
        { "force", NULL, "Replace the file if it exists", .present = &force },
        agent_workspace_flag(&workspace),
        { "policy", "FILE", "Start from this policy, and not from the defaults", .value = &source },
        { 0 },
    };
    SCOPED(task_free) struct task t = { .vault = &app->vault };
    SCOPED(buf_free) struct buf text = { 0 }, command = { 0 };
    SCOPED(node_free) struct node result = node_new();
    TRY(app_begin(app, &(struct usage){ .flags = flags, .takes_json = true }, e));
    t.policy = policy_defaults(&app->config);
    TRY((!source || policy_load(&app->config, source, &t.policy, e)) &&
        task_open(&t, workspace, e));
    SCOPED(free_scoped)
    char *path = output ? text_format("%s", output) : policy_usual_path(&app->config);
    SCOPED(free_scoped) char *copy = text_format("%s", path);
    const char *folder = dirname(copy);
    if (!force && access(path, F_OK) == 0)
        return fail_setup(e, "%s exists; --force replaces it", path);
    /* In the config folder it serves every project, so each one's own test command is still
     * detected. */
    policy_add_toml(&t.policy, !output && t.policy.detected, &text);
    TRY(folder_make(folder, e) && file_replace(path, buf_slice(&text), e));
    SCOPED(free_scoped) char *real = realpath(path, NULL);
    recipe_add_command(yyjson_obj_get(yyjson_obj_get(t.policy.recipes, "test"), "argv"), &command);
    put_text(result, "path", path);
    put_copy(result, "recipes", t.policy.recipes);
    if (real && tree_holds(&t.ws.tree, real))
        tell(TONE_WARNING,
             "tacet: a policy inside the project that it is used on is refused; move it out first");
    return app->json ? out_json(result, true, e)
                     : out_format(e, "Wrote %s.\n%s%s\n", path,
                                  command.n ? "This project's recipe 'test' is: "
                                            : "No test command was found here; add one as "
                                              "[recipes.test] with argv = [...].",
                                  buf_text(&command));
}

bool agent_dry_run(struct app *app, struct err *e)
{
    static const char proposal[] = "{\"type\": \"complete\", \"summary\": \"A dry run.\"}";
    const char *policy = NULL;
    const struct flag flags[] = { agent_policy_flag(&policy), { 0 } };
    SCOPED(task_free) struct task t = { .vault = &app->vault };
    SCOPED(action_free) struct action action = { 0 };
    SCOPED(result_free) struct result done = { 0 };
    SCOPED(node_free) struct node result = node_new();
    TRY(app_begin(app, &(struct usage){ .flags = flags, .takes_json = true }, e) &&
        policy_load(&app->config, policy, &t.policy, e) && task_open(&t, NULL, e) &&
        action_parse(slice_of(proposal), &action, e) &&
        controller_do(&t, &action, BY_MODEL, &done, e));
    put_text(result, "task_id", t.id.text);
    put_text(result, "policy", t.policy.path);
    put_bool(result, "ok", done.ok);
    put_node(result, "events", t.events);
    return app->json ? out_json(result, true, e)
                     : out_format(e,
                                  "One action went through the schema, %s, the controller and the "
                                  "ledger.\nIts records: tacet log show %.8s\n",
                                  t.policy.path ? t.policy.path : "the default policy", t.id.text);
}

bool agent_sandbox_run(struct app *app, struct err *e)
{
    const char *policy = NULL, *workspace = ".", *recipe = "test";
    const struct flag flags[] = { { "recipe", "NAME", "'test' by default", .value = &recipe },
                                  agent_workspace_flag(&workspace),
                                  agent_policy_flag(&policy),
                                  { 0 } };
    SCOPED(task_free) struct task t = { .vault = &app->vault };
    SCOPED(run_free) struct run run = { 0 };
    SCOPED(node_free) struct node result = node_new();
    SCOPED(buf_free) struct buf ending = { 0 };
    bool approved;
    TRY(app_begin(app, &(struct usage){ .flags = flags, .takes_json = true }, e) &&
        app_protect(app, e) && policy_load(&app->config, policy, &t.policy, e));
    interrupt_catch();
    buf_add_listed(&t.approved, recipe);
    TRY(task_open(&t, workspace, e) && approval_grant_flagged(&t, e) &&
        approval_for_recipe(&t, recipe, &approved, e) && checks_run_whole(&t, recipe, 0, &run, e));
    put_text(result, "recipe", recipe);
    run_write(&run, result);
    put_text(result, "first_tier_refused",
             t.policy.sandbox.refusal.kind ? t.policy.sandbox.refusal.text : NULL);
    put_slice(result, "output", buf_slice(&run.output));
    TRY(app->json ? out_json(result, true, e) : out_text(buf_slice(&run.output), e));
    run_add_ending(&run, &ending);
    tell(run_passed(&run) ? TONE_GOOD : TONE_BAD, "tacet: recipe %s %s, under %s", recipe,
         buf_text(&ending), tier_names[run.tier]);
    *e = (struct err){ .kind = FAILED_WORK };
    return run_passed(&run);
}
