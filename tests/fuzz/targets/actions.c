/* What a model writes to the agent, and the source code that the agent looks for functions in. */
#include "agent/functions.h"
#include "agent/reply.h"
#include "fuzz.h"

/* An action is journalled as its JSON, and must read back the same. */
static void check_action(const struct action *action, struct err *e)
{
    SCOPED(node_free) struct node stored = node_copy_of(yyjson_doc_get_root(action->doc));
    SCOPED(action_free) struct action again = { 0 };
    SCOPED(buf_free) struct buf brief = { 0 }, brief_again = { 0 };
    HOLDS(action->type >= 0 && action->type <= ACTION_COMPLETE);
    HOLDS(action_read(stored, &again, e));
    action_add_brief(action, &brief);
    action_add_brief(&again, &brief_again);
    HOLDS(slice_equal(buf_slice(&brief), buf_slice(&brief_again)));
    HOLDS(!strchr(buf_text(&brief), '\n'));
}

static void json(const struct input *in, struct err *e)
{
    SCOPED(action_free) struct action action = { 0 };
    if (action_parse(in->part[0], &action, e))
        check_action(&action, e);
}

static void reply(const struct input *in, struct err *e)
{
    for (int allows_prose = 0; allows_prose < 2; allows_prose++) {
        SCOPED(action_free) struct action action = { 0 };
        if (reply_parse(in->part[0], allows_prose, &action, e))
            check_action(&action, e);
    }
    if (in->part[0].n)
        reply_is_whole(in->part[0]);
}

static void functions(const struct input *in, struct err *e)
{
    (void)e;
    SCOPED(lines_free) struct lines source = lines_of(in->part[0]);
    struct function f;
    for (size_t from = 0; function_next(&source, from, &f); from = f.start + 1) {
        bool is_over;
        HOLDS(from <= f.start && f.start < f.body && f.body <= f.end && f.end <= source.count);
        fuzz_touch(f.name);
        HOLDS(function_extent(&f, in->part[1], from % 2, &is_over) <= in->part[1].n);
    }
}

fuzz_case *const fuzz_cases[] = { json, reply, functions, NULL };
