#include "ledger/search.h"

#include <ctype.h>
#include <inttypes.h>

const char *record_subject(yyjson_val *record)
{
    static const char *const keys[] = { "session", "corpus", "task", "recording" };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (json_text(record, keys[i]))
            return json_text(record, keys[i]);
    return "";
}

bool record_collect(void *context, yyjson_val *record, struct slice text, struct err *e)
{
    (void)text, (void)e;
    int64_t seq = json_int(record, "seq");
    BUF_PUSH(context, seq);
    return true;
}

bool search_walk(const struct records *records, const struct search *search, struct err *e)
{
    SCOPED(cursor_free) struct cursor c = { records, .end = records->end };
    SCOPED(line_free) struct line line = { 0 };
    struct slice subject = slice_of(search->subject);
    TRY(search->from_seq <= 1 || records_find(records, search->from_seq, &c.at, e));
    while (cursor_next(&c, e)) {
        if ((search->type && !line_is(c.line, search->type)) ||
            (subject.n && slice_find(c.line, subject) == c.line.n))
            continue;
        if (!line_parse(&line, c.line, e))
            return fail_within(e, "record %" PRId64 " is bad", line_seq(c.line));
        if (slice_starts(slice_of(record_subject(line.root)), subject))
            TRY(search->visit(search->context, line.root, c.line, e));
    }
    return !c.failed;
}

static bool keep_seq(void *context, yyjson_val *record, struct slice text, struct err *e)
{
    (void)text, (void)e;
    *(int64_t *)context = json_int(record, "seq");
    return true;
}

bool search_last(const struct records *records, const char *type, const char *id, int64_t up_to,
                 int64_t *seq, struct err *e)
{
    struct records stretch = *records;
    *seq = 0;
    for (int64_t count = 16; !*seq && up_to > 0; up_to -= count, count *= 2)
        TRY(records_find(records, up_to + 1, &stretch.end, e) &&
            search_walk(&stretch, &(struct search){ type, id, up_to - count + 1, keep_seq, seq },
                        e));
    return true;
}

struct sighting {
    struct buf id;
    int64_t first_seq;
};

static bool sight(void *context, yyjson_val *record, struct slice text, struct err *e)
{
    (void)text;
    struct sighting *seen = context;
    if (!seen->first_seq) {
        buf_add_text(&seen->id, record_subject(record));
        seen->first_seq = json_int(record, "seq");
    }
    return strcmp(buf_text(&seen->id), record_subject(record)) == 0 ||
           fail_setup(e, "several ids start like that; give more of it");
}

bool search_subject(const struct records *records, const char *given, struct buf *id,
                    int64_t *first_seq, struct err *e)
{
    SCOPED(free_scoped) char *prefix = text_format("%s", given);
    for (char *c = prefix; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    struct sighting seen = { 0 };
    bool unique =
        !*prefix || search_walk(records, &(struct search){ NULL, prefix, 0, sight, &seen }, e);
    *id = seen.id;
    *first_seq = seen.first_seq;
    return unique && (id->n || fail_unknown(e, "the ledger has no session or corpus with that id"));
}

bool search_records(const struct records *records, const struct search *search, struct err *e)
{
    SCOPED(buf_free) struct buf id = { 0 };
    struct search exact = *search;
    if (search->subject) {
        TRY(search_subject(records, search->subject, &id, &exact.from_seq, e));
        exact.subject = buf_text(&id);
        exact.from_seq = search->from_seq > exact.from_seq ? search->from_seq : exact.from_seq;
    }
    return search_walk(records, &exact, e);
}
