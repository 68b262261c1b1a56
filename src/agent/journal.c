#include "agent/journal.h"

#include "vault/catalog.h"

enum { LONGEST_LINE = 1000 };

/* The bulk of an event, which only `resume` or `audit` needs. */
static const char *const for_resuming[] = { "changes" }, *const for_auditing[] = { "messages",
                                                                                   "reply",
                                                                                   "action" };

struct event event_new(const char *name)
{
    return (struct event){ name, node_new(), node_new() };
}

void event_free(struct event *event)
{
    node_free(&event->facts);
    node_free(&event->content);
}

static void put_masked(struct task *t, struct node object, const char *key, struct slice text)
{
    SCOPED(buf_free) struct buf masked = { 0 };
    secrets_mask(t->object.holding ? workspace_secrets(&t->ws) : &t->ws.secrets, text, &masked);
    put_slice(object, key, buf_slice(&masked));
}

void event_put_private(struct task *t, struct event *event, const char *key, struct slice text)
{
    SCOPED(free_scoped) char *hash_key = text_format("%s_hash", key);
    put_masked(t, event->content, key, text);
    put_text(event->facts, hash_key, hex_of(hash_keyed(t->key, text)).text);
}

static void remove_keys(struct node object, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        yyjson_mut_obj_remove_key(object.value, keys[i]);
}

bool journal_add(struct task *t, struct event *event, struct err *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *line = text_format_list(format, args);
    va_end(args);
    SCOPED(free_scoped) char *type = text_format("agent_%s", event->name);
    SCOPED(buf_free) struct buf text = { 0 };
    struct node stored = event->content;
    struct ledger_mark mark;
    SCOPED(buf_free) struct buf masked = { 0 };
    secrets_mask(&t->ws.secrets, slice_of(line), &masked);
    buf_truncate(&masked, masked.n < LONGEST_LINE ? masked.n : LONGEST_LINE);
    put_slice(stored, "text", buf_slice(&masked));
    node_write(stored, false, &text);
    put_int(event->facts, "turn", t->turns);
    put_members(stored, event->facts);
    put_text(event->facts, "session", t->id.text);
    put_text(event->facts, "text_hash", hex_of(hash_keyed(t->key, buf_slice(&text))).text);
    if (!ledger_append(t->vault->ledger, type, event->facts, &mark, e))
        return fail_within(e, "the ledger cannot be written, so the agent stops");

    put_text(stored, "event", event->name);
    put_text(stored, "time", timestamp_of(wall_ms()).text);
    put_int(stored, "seq", mark.seq);
    buf_truncate(&text, 0);
    node_write(stored, false, &text);
    if (t->object.holding && !object_append(&t->object, buf_slice(&text), e))
        return fail_within(e, "the task cannot be stored, so the agent stops");
    remove_keys(stored, for_resuming, COUNT(for_resuming));
    remove_keys(stored, for_auditing, COUNT(for_auditing));
    t->events = t->events.doc ? t->events : put_array(node_new(), "events");
    put_node(t->events, NULL, stored);
    SCOPED(json_free) yyjson_doc *shown = node_freeze(stored);
    if (t->console.show)
        t->console.show(yyjson_doc_get_root(shown));
    return true;
}

/* Only the messages that the call before lacked are stored. */
bool journal_add_call(struct task *t, const struct completion *plan, const struct completed *call,
                      struct err *e)
{
    SCOPED(event_free) struct event event = event_new("model_call");
    SCOPED(buf_free) struct buf fresh = { 0 };
    size_t kept = 0;
    BUF_EACH (&plan->blocks, const struct block, block) {
        struct hash hash = hash_keyed(t->key, block->text);
        if (!fresh.n && kept < BUF_COUNT(&t->last_call, struct hash) &&
            hash_equal(hash, BUF_ITEMS(&t->last_call, struct hash)[kept])) {
            kept++;
            continue;
        }
        buf_truncate(&t->last_call,
                     kept * sizeof hash + BUF_COUNT(&fresh, struct block) * sizeof hash);
        BUF_PUSH(&t->last_call, hash);
        BUF_PUSH(&fresh, *block);
    }
    if (plan->opening.n)
        blocks_add(&fresh, "assistant", plan->opening);
    put_text(event.facts, "snapshot_id", call->snapshot_id.text);
    put_int(event.content, "kept", (int64_t)kept);
    blocks_write(&fresh, put_array(event.content, "messages"));
    put_masked(t, event.content, "reply", buf_slice(&call->reply));
    if (plan->weighed_bytes)
        return journal_add(t, &event, e, "The model weighed %zu bytes of code",
                           plan->weighed_bytes);
    return journal_add(t, &event, e, "The model read %d tokens and wrote %d",
                       (int)call->call.input_tokens, (int)call->call.output_tokens);
}

bool event_is(yyjson_val *stored, const char *name)
{
    return yyjson_equals_str(yyjson_obj_get(stored, "event"), name);
}

static bool collect(void *text, struct slice record, struct err *e)
{
    (void)e;
    buf_add_text(text, ((struct buf *)text)->n ? "," : "[");
    buf_add(text, record);
    return true;
}

bool journal_read(struct vault *vault, const char *prefix, struct object *object, yyjson_doc **out,
                  struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(catalog_find(vault, OBJECT_TASK, prefix, &l, e) &&
        object_open(vault, l.id.text, object, e) && object_read_log(object, collect, &text, e));
    buf_add_text(&text, "]");
    TRY(json_parse(buf_slice(&text), "the task", out, e));
    return json_int(yyjson_arr_get_first(yyjson_doc_get_root(*out)), "format") == JOURNAL_FORMAT ||
           fail(e, "the task was written by a later tacet");
}

void journal_write_audit(const struct object *object, yyjson_val *journal, struct node out)
{
    static const char *const keys[] = { "task", "workspace", "model", "kind" };
    size_t i, n;
    yyjson_val *event;
    put_text(out, "task_id", object->id.text);
    for (i = 0; i < COUNT(keys); i++)
        put_text(out, keys[i], json_text(yyjson_arr_get_first(journal), keys[i]));
    put_text(out, "outcome", "unfinished");
    struct node events = put_array(out, "events");
    yyjson_arr_foreach (journal, i, n, event) {
        if (!i)
            continue;
        put_copy(events, NULL, event);
        remove_keys((struct node){ out.doc, yyjson_mut_arr_get_last(events.value) }, for_resuming,
                    COUNT(for_resuming));
        if (json_text(event, "outcome"))
            put_text(out, "outcome", json_text(event, "outcome"));
    }
}
