/* Appends the records that standard input lists, and prints the seq and hash of each once it is
 * acknowledged. A line is {"type": ..., "record": {...}}, or an array of those for one sync. An
 * empty line asks for a checkpoint, as an idle process would. */
#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>

#include "cli/output.h"
#include "ledger/ledger.h"

static bool append(struct ledger *ledger, struct slice line, struct err *e)
{
    SCOPED(json_free) yyjson_doc *doc = NULL;
    TRY(json_parse(line, "the line", &doc, e));
    yyjson_val *root = yyjson_doc_get_root(doc);
    size_t count = yyjson_is_arr(root) ? yyjson_arr_size(root) : 1;
    SCOPED(free_scoped) struct ledger_entry *entries = must_have(calloc(count, sizeof *entries));
    yyjson_arr_iter items = yyjson_arr_iter_with(root);
    for (size_t i = 0; i < count; i++) {
        yyjson_val *item = yyjson_is_arr(root) ? yyjson_arr_iter_next(&items) : root;
        entries[i].type = json_text(item, "type");
        entries[i].record = node_copy_of(yyjson_obj_get(item, "record"));
    }
    bool done = ledger_append_all(ledger, entries, count, e);
    for (size_t i = 0; i < count; i++) {
        done = done &&
               out_format(e, "%" PRId64 " %s\n", entries[i].mark.seq, entries[i].mark.hash.text);
        node_free(&entries[i].record);
    }
    return done;
}

static bool run(struct err *e)
{
    SCOPED(config_free) struct config config = { 0 };
    SCOPED(ledger_free) struct ledger ledger = { 0 };
    SCOPED(free_scoped) char *line = NULL;
    size_t room = 0;
    TRY(sodium_init() >= 0 && config_load(NULL, &config, e));
    ledger_init(&ledger, &config);
    for (ssize_t n; (n = getline(&line, &room, stdin)) > 0;)
        TRY(n == 1 ? ledger_checkpoint(&ledger, e) && out_format(e, "idle\n")
                   : append(&ledger, slice_of(line), e));
    return ledger_checkpoint(&ledger, e);
}

int main(void)
{
    struct err e = { .kind = FAILED_WORK };
    signal(SIGXFSZ, SIG_IGN);
    if (run(&e))
        return 0;
    tell(TONE_BAD, "%s", e.text);
    return (int)e.kind;
}
