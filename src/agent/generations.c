#include "agent/generations.h"

#include "agent/journal.h"
#include "ledger/records.h"

static void put_bytes_of(struct node parent, const char *key, const struct buf *bytes)
{
    SCOPED(buf_free) struct buf text = { 0 };
    struct node stored = put_object(parent, key);
    base64_add(&text, buf_slice(bytes));
    put_int(stored, "size", (int64_t)bytes->n);
    put_slice(stored, "base64", buf_slice(&text));
}

static bool add_bytes_of(yyjson_val *parent, const char *key, struct buf *out, struct err *e)
{
    yyjson_val *stored = yyjson_obj_get(parent, key);
    size_t n = (size_t)json_int(stored, "size");
    if (n > json_slice(stored, "base64").n ||
        !base64_read(json_slice(stored, "base64"), buf_room(out, n), n))
        return fail(e, "a stored generation is damaged");
    buf_grew(out, n);
    return true;
}

static struct hex hash_version(const struct task *t, const struct version *v)
{
    return v->exists ? hex_of(hash_keyed(t->key, buf_slice(&v->bytes))) : (struct hex){ "absent" };
}

static struct hash hash_generation(const struct task *t, size_t parent, const struct buf *changes)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (parent)
        BUF_PUSH(&text, BUF_ITEMS(&t->generation_hashes, struct hash)[parent - 1]);
    BUF_EACH (changes, struct change *, change)
        buf_printf(&text, "%s%c%o %s %s\n", (*change)->path, 0, (*change)->now.mode,
                   hash_version(t, &(*change)->now).text,
                   hex_of(hash_keyed(t->key, buf_slice(&(*change)->patch))).text);
    return hash_keyed(t->key, buf_slice(&text));
}

bool generations_commit(struct task *t, struct buf *changes, bool is_try, struct err *e)
{
    SCOPED(event_free) struct event event = event_new("generation");
    size_t number = workspace_generations(&t->ws), count = BUF_COUNT(changes, struct change *);
    struct hash hash = hash_generation(t, t->ws.current, changes);
    struct node list = put_array(event.content, "changes"),
                hashes = put_array(event.facts, "path_hashes");
    BUF_EACH (changes, struct change *, change) {
        struct node stored = put_object(list, NULL);
        put_text(hashes, NULL, hex_of(hash_keyed(t->key, slice_of((*change)->path))).text);
        put_text(stored, "path", (*change)->path);
        put_bool(stored, "exists", (*change)->now.exists);
        put_int(stored, "mode", (*change)->now.mode);
        put_text(stored, "original", hash_version(t, (*change)->original).text);
        put_bytes_of(stored, "bytes", &(*change)->now.bytes);
        put_bytes_of(stored, "patch", &(*change)->patch);
    }
    put_int(event.facts, "generation", (int64_t)number);
    put_int(event.facts, "parent", (int64_t)t->ws.current);
    put_bool(event.facts, "is_try", is_try);
    put_text(event.facts, "generation_hash", hex_of(hash).text);
    TRY(journal_add(t, &event, e, "Generation %zu changes %s%s", number,
                    BUF_ITEMS(changes, struct change *)[0]->path,
                    count > 1 ? " and other files" : ""));
    BUF_PUSH(&t->generation_hashes, hash);
    workspace_commit(&t->ws, t->ws.current, changes);
    return true;
}

static bool restore_change(struct task *t, yyjson_val *stored, struct buf *changes, struct err *e)
{
    struct change *c = must_have(malloc(sizeof *c));
    *c = (struct change){ text_format("%s", json_slice(stored, "path").p),
                          .now = { json_bool(stored, "exists"),
                                   .mode = (mode_t)json_int(stored, "mode") } };
    BUF_PUSH(changes, c);
    if (!tree_admits(&t->ws.tree, c->path, e) ||
        !workspace_original(&t->ws, c->path, &c->original, e) ||
        !slice_equal(slice_of(hash_version(t, c->original).text), json_slice(stored, "original")))
        return fail(e, "a file that the task edited has changed in the project since; 'tacet agent "
                       "diff' shows the edits");
    return add_bytes_of(stored, "bytes", &c->now.bytes, e) &&
           add_bytes_of(stored, "patch", &c->patch, e);
}

static bool check_with_ledger(const struct task *t, yyjson_val *event, struct hash hash,
                              struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(line_free) struct line line = { 0 };
    return (records_open(&records, t->vault->ledger->folder, e) &&
            records_fetch(&records, json_int(event, "seq"), &text, e) &&
            line_check_found(&line, buf_slice(&text), e) &&
            slice_equal(json_slice(line.root, "generation_hash"), slice_of(hex_of(hash).text))) ||
           fail(e, "generation %d does not match its hash in the ledger",
                (int)json_int(event, "generation"));
}

bool generations_restore(struct task *t, yyjson_val *event, struct err *e)
{
    SCOPED(changes_free) struct buf changes = { 0 };
    size_t parent = (size_t)json_int(event, "parent"), i, n;
    yyjson_val *stored;
    if (parent >= workspace_generations(&t->ws) ||
        (size_t)json_int(event, "generation") != workspace_generations(&t->ws))
        return fail(e, "a stored generation is out of order");
    yyjson_arr_foreach (yyjson_obj_get(event, "changes"), i, n, stored)
        TRY(restore_change(t, stored, &changes, e));
    struct hash hash = hash_generation(t, parent, &changes);
    TRY(check_with_ledger(t, event, hash, e));
    BUF_PUSH(&t->generation_hashes, hash);
    workspace_commit(&t->ws, parent, &changes);
    return true;
}

static bool settles(yyjson_val *event)
{
    return event_is(event, "kept") || event_is(event, "resumed") || event_is(event, "ended");
}

size_t generations_stored_best(yyjson_val *journal)
{
    size_t i, n, best = 0;
    yyjson_val *event;
    yyjson_arr_foreach (journal, i, n, event)
        best = settles(event) ? (size_t)json_int(event, "generation") : best;
    return best;
}

size_t generations_stored_current(yyjson_val *journal)
{
    size_t i, n, current = 0, best = 0;
    yyjson_val *event;
    yyjson_arr_foreach (journal, i, n, event) {
        size_t number = (size_t)json_int(event, "generation");
        best = settles(event) ? number : best;
        if (settles(event) || (event_is(event, "generation") && !json_bool(event, "is_try")))
            current = number;
        else if (event_is(event, "check") && number == current && !json_bool(event, "ok"))
            current = best;
    }
    return current;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(json_text(*(yyjson_val *const *)a, "path"),
                  json_text(*(yyjson_val *const *)b, "path"));
}

bool generations_add_stored_patch(yyjson_val *journal, struct buf *patch, struct buf *paths,
                                  struct err *e)
{
    SCOPED(buf_free) struct buf events = { 0 }, latest = { 0 };
    size_t i, n;
    yyjson_val *value;
    buf_room(&latest, 1);
    yyjson_arr_foreach (journal, i, n, value)
        if (event_is(value, "generation"))
            BUF_PUSH(&events, value);
    for (size_t number = generations_stored_current(journal),
                above = BUF_COUNT(&events, void *) + 1;
         number && number < above;) {
        yyjson_val *event = BUF_ITEMS(&events, yyjson_val *)[number - 1];
        size_t known = BUF_COUNT(&latest, void *);
        yyjson_arr_foreach (yyjson_obj_get(event, "changes"), i, n, value)
            if (!bsearch(&value, latest.p, known, sizeof value, by_path))
                BUF_PUSH(&latest, value);
        qsort(latest.p, BUF_COUNT(&latest, void *), sizeof value, by_path);
        above = number;
        number = (size_t)json_int(event, "parent");
    }
    BUF_EACH (&latest, yyjson_val *, change) {
        size_t before = patch->n;
        TRY(add_bytes_of(*change, "patch", patch, e));
        if (patch->n > before)
            buf_add_listed(paths, json_text(*change, "path"));
    }
    return true;
}
