#include "corpus/chunker.h"

#include "base/file.h"
#include "base/text.h"

enum { ESTIMATED_LIMIT = 256, LONGEST_UNIT = 2000, LONGEST_HEADING = 200, GROUP_BYTES = 4000 };
/* A heading opens a new chunk once the one before it has this many tokens. */
enum { LEAST_SECTION = 24 };
enum { UNITS_AT_ONCE = 2048, LOOK_AHEAD = 8 /* chunks */ };

/* How good a place the start of a unit is for a cut. */
enum seam { IN_SENTENCE, AT_LINE, AT_SENTENCE, AT_PARAGRAPH, AT_HEADING, AT_PAGE };

/* A sentence or less. */
struct unit {
    struct range text;
    uint32_t tokens, page_number;
    enum seam seam;
    bool is_heading;
};

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\n' || byte == '\t';
}

static bool ends_sentence(int32_t code, struct slice after)
{
    static const int32_t stops[] = { 0x3002, 0xff01, 0xff1f, 0x061f, 0x06d4,
                                     0x0964, 0x0589, 0x1362, 0x104b, 0x17d4 };
    if (code == '.' || code == '!' || code == '?')
        return after.n > 1 && is_space(after.p[0]) && !(after.p[1] >= 'a' && after.p[1] <= 'z');
    for (size_t i = 0; code > 0x500 && i < COUNT(stops); i++)
        if (code == stops[i])
            return true;
    return false;
}

static bool opens_heading(struct slice text)
{
    size_t hashes = 0;
    while (hashes < text.n && text.p[hashes] == '#')
        hashes++;
    return hashes && hashes <= 6 && hashes < text.n && text.p[hashes] == ' ';
}

/* Where in a file the next unit is looked for. */
struct reader {
    const struct file *file;
    size_t pages_begun;
    struct slice rest; /* of the page */
    enum seam least;   /* that the next unit starts at */
    bool in_code;
};

static struct unit take_unit(struct reader *r)
{
    struct slice rest = r->rest;
    size_t feeds = 0;
    for (; rest.n && is_space(*rest.p); rest = slice_from(rest, 1))
        feeds += *rest.p == '\n';
    bool new_line = feeds || r->least == AT_PAGE;
    bool is_heading = new_line && !r->in_code && opens_heading(rest);
    r->in_code ^= new_line && slice_starts(rest, slice_of("```"));
    enum seam seam = is_heading  ? AT_HEADING
                     : feeds > 1 ? AT_PARAGRAPH
                     : feeds     ? AT_LINE
                                 : IN_SENTENCE;
    seam = seam > r->least ? seam : r->least;
    r->least = IN_SENTENCE;
    const uint8_t *start = rest.p;
    while (rest.n && *rest.p != '\n' && !r->least &&
           rest.p - start < (is_space(*rest.p) ? LONGEST_UNIT / 2 : LONGEST_UNIT)) {
        int32_t code = utf8_take(&rest);
        r->least = !is_heading && ends_sentence(code, rest) ? AT_SENTENCE : IN_SENTENCE;
    }
    r->rest = rest;
    return (struct unit){ { (uint32_t)(start - r->file->text), (uint32_t)(rest.p - start) },
                          0,
                          r->file->pages[r->pages_begun - 1].number,
                          seam,
                          is_heading };
}

/* Appends the next UNITS_AT_ONCE. False if the file has no more after them. */
static bool find_units(struct reader *r, struct buf *units)
{
    while (BUF_COUNT(units, struct unit) < UNITS_AT_ONCE) {
        if (r->rest.n) {
            struct unit unit = take_unit(r);
            BUF_PUSH(units, unit);
        } else if (r->pages_begun < r->file->head.page_count) {
            struct slice page = slice_trim(file_text(r->file, r->file->pages[r->pages_begun].text));
            *r = (struct reader){ r->file, r->pages_begun + 1, page, .least = AT_PAGE };
        } else {
            return false;
        }
    }
    return true;
}

static uint32_t estimate_tokens(struct slice text)
{
    size_t quarters = 3;
    while (text.n) {
        int32_t code = utf8_take(&text);
        quarters += is_written_without_spaces(code) ? 3 : 1;
    }
    return (uint32_t)(quarters / 4);
}

static bool count_tokens(const struct file *file, struct embedder *embedder, struct unit *units,
                         size_t count, struct err *e)
{
    SCOPED(free_scoped) struct slice *texts = must_have(calloc(count + 1, sizeof *texts));
    SCOPED(free_scoped) uint32_t *tokens = must_have(calloc(count + 1, sizeof *tokens));
    for (size_t i = 0; i < count; i++)
        texts[i] = file_text(file, units[i].text);
    TRY(!embedder || embedder_count(embedder, texts, count, tokens, e));
    for (size_t i = 0; i < count; i++)
        units[i].tokens = embedder ? tokens[i] : estimate_tokens(texts[i]);
    return true;
}

/* Appends the unit, in halves if it has more than `most` tokens. */
static bool add_fitted(const struct file *file, struct embedder *embedder, struct unit unit,
                       size_t most, struct buf *out, struct err *e)
{
    const uint8_t *text = file->text + unit.text.start;
    uint32_t middle = unit.text.length / 2, cut = middle;
    while (cut > middle / 2 && !is_space(text[cut]))
        cut--;
    if (!is_space(text[cut]))
        for (cut = middle; cut && (text[cut] & 0xc0) == 0x80;)
            cut--;
    if (unit.tokens <= most || !cut) {
        BUF_PUSH(out, unit);
        return true;
    }
    struct unit halves[] = {
        unit, { { unit.text.start + cut, unit.text.length - cut }, .page_number = unit.page_number }
    };
    halves[0].text.length = cut;
    return count_tokens(file, embedder, halves, 2, e) &&
           add_fitted(file, embedder, halves[0], most, out, e) &&
           add_fitted(file, embedder, halves[1], most, out, e);
}

/* Where the section that `first` starts ends, and its tokens. It looks only so far ahead. */
static const struct unit *section_end(const struct unit *first, const struct unit *end, size_t room,
                                      size_t *tokens)
{
    const struct unit *u = first;
    for (*tokens = 0; u < end && *tokens < LOOK_AHEAD * room;
         *tokens += u->tokens + !u->tokens, u++)
        if (u > first && (u->seam == AT_PAGE ||
                          (u->seam == AT_HEADING && *tokens >= LEAST_SECTION && !u[-1].is_heading)))
            break;
    return u;
}

/* The best seam near an even share of the section. */
static const struct unit *chunk_end(const struct unit *first, const struct unit *end, size_t room)
{
    size_t total, tokens = first->tokens;
    const struct unit *stop = section_end(first, end, room, &total), *best = first + 1;
    if (total <= room)
        return stop;
    int64_t share = (int64_t)(total / ((total + room - 1) / room)), best_worth = INT64_MIN;
    for (const struct unit *u = first + 1; u < stop && tokens <= room;
         tokens += u->tokens + !u->tokens, u++) {
        int64_t worth = (u[-1].is_heading ? -4 : (int64_t)u->seam) * (int64_t)room / 6 -
                        llabs((int64_t)tokens - share);
        if (worth >= best_worth)
            best = u, best_worth = worth;
    }
    return best;
}

struct packer {
    size_t limit;
    struct unit heading; /* the latest, if it is short enough to repeat */
    uint32_t group_start;
};

/* Makes chunks of the units, and leaves those whose section may go on in `more` of them. */
static void pack(struct packer *p, struct buf *units, bool more, struct buf *chunks)
{
    const struct unit *first = BUF_ITEMS(units, struct unit), *u = first;
    for (size_t left = BUF_COUNT(units, struct unit); left > (more ? LOOK_AHEAD * p->limit : 0);) {
        p->heading = u->is_heading ? (struct unit){ 0 } : p->heading;
        /* Two tokens are spare, for pieces that a tokenizer joins or parts at a cut. */
        const struct unit *next = chunk_end(u, u + left, p->limit - p->heading.tokens - 2);
        struct chunk chunk = {
            u->page_number,
            { u->text.start, next[-1].text.start + next[-1].text.length - u->text.start },
            p->heading.text,
            .opens_group = u->seam >= AT_HEADING || u->text.start - p->group_start >= GROUP_BYTES
        };
        p->group_start = chunk.opens_group ? u->text.start : p->group_start;
        BUF_PUSH(chunks, chunk);
        for (; u < next; u++, left--)
            if (u->is_heading)
                p->heading = u->text.length <= LONGEST_HEADING && u->tokens <= p->limit / 4
                                 ? *u
                                 : (struct unit){ 0 };
    }
    buf_drop_front(units, (size_t)(u - first) * sizeof *u);
}

bool chunker_cut(const struct file *file, struct embedder *embedder, int wake, struct buf *chunks,
                 struct err *e)
{
    SCOPED(buf_free) struct buf found = { 0 }, units = { 0 };
    struct reader reader = { .file = file };
    struct packer packer = { .limit = embedder ? embedder->passage_tokens : ESTIMATED_LIMIT };
    for (bool more = true; more; buf_truncate(&found, 0)) {
        more = find_units(&reader, &found);
        struct unit *each = BUF_ITEMS(&found, struct unit);
        size_t count = BUF_COUNT(&found, struct unit);
        TRY((!fd_is_readable(wake) || fail_interrupted(e)) &&
            count_tokens(file, embedder, each, count, e));
        for (size_t i = 0; i < count; i++)
            TRY(add_fitted(file, embedder, each[i], packer.limit / 2, &units, e));
        pack(&packer, &units, more, chunks);
    }
    return true;
}
