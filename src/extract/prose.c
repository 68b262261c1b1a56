#include "extract/prose.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { SOFT_HYPHEN = 0xad, REPLACEMENT = 0xfffd, FIRST_COMBINING = 0x300, LONGEST_EXPANSION = 18 };
enum { MOST_MARKS = 30, GRAPHEME_JOINER = 0x34f };

int32_t prose_take(struct slice *s)
{
    int32_t code = s->p[0];
    utf8proc_ssize_t n = code < 0x80 ? 1 : utf8proc_iterate(s->p, (utf8proc_ssize_t)s->n, &code);
    size_t taken = n > 0 ? (size_t)n : 1;
    *s = (struct slice){ s->p + taken, s->n - taken };
    return n > 0 ? code : -1;
}

void prose_put(struct buf *out, int32_t code)
{
    code = utf8proc_codepoint_valid(code) && code >= 0 ? code : REPLACEMENT;
    buf_grew(out, (size_t)utf8proc_encode_char(code, buf_room(out, 4)));
}

void prose_add_space(struct buf *out)
{
    if (out->n && out->p[out->n - 1] != ' ' && out->p[out->n - 1] != '\n')
        prose_put(out, ' ');
}

static bool within(int32_t code, int32_t first, int32_t last)
{
    return code >= first && code <= last;
}

/* Takes the last character off `*s`, or gives 0. */
static int32_t take_last(struct slice *s)
{
    size_t start = s->n;
    while (start && (s->p[--start] & 0xc0) == 0x80)
        continue;
    struct slice last = slice_from(*s, start);
    s->n = start;
    return last.n ? prose_take(&last) : 0;
}

/* Thai, Lao, Myanmar, Khmer, Han, kana and their punctuation. */
static bool is_written_without_spaces(int32_t code)
{
    return within(code, 0xe00, 0xeff) || within(code, 0x1000, 0x109f) ||
           within(code, 0x1780, 0x17ff) || within(code, 0x2e80, 0x30ff) ||
           within(code, 0x3400, 0x9fff) || within(code, 0xf900, 0xfaff) ||
           within(code, 0xff00, 0xff9f) || within(code, 0x20000, 0x3ffff);
}

static bool is_letter(int32_t code)
{
    return within((int32_t)utf8proc_category(code), UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_ME);
}

void prose_add_line(struct buf *out, struct slice line, bool wrapped)
{
    line = slice_trim(line);
    if (!line.n)
        return;
    struct slice before = buf_slice(out), after = line;
    int32_t last = take_last(&before), next = prose_take(&after);
    size_t without_last = before.n;
    bool hyphen = (last == '-' || last == 0x2010 || last == SOFT_HYPHEN) &&
                  is_letter(take_last(&before)) && is_letter(next);
    bool unbroken =
        wrapped && (hyphen || (is_written_without_spaces(last) && is_written_without_spaces(next)));
    if (unbroken && hyphen && utf8proc_category(next) == UTF8PROC_CATEGORY_LL)
        buf_truncate(out, without_last);
    if (!unbroken && last && last != '\n')
        prose_put(out, '\n');
    buf_add(out, line);
}

static bool is_invisible(int32_t code)
{
    return (code < ' ' && code != '\t') || within(code, 0x7f, 0x9f) || code == SOFT_HYPHEN ||
           code == 0x61c || within(code, 0x200e, 0x200f) || within(code, 0x202a, 0x202e) ||
           within(code, 0x2066, 0x2069) || code == 0xfeff || within(code, 0xfffe, 0xffff);
}

/* Ligatures, Arabic letter shapes and the radicals that fonts give in place of Han characters. */
static bool is_glyph_variant(int32_t code)
{
    return within(code, 0xfb00, 0xfdff) || within(code, 0xfe70, 0xfefc) ||
           within(code, 0x2e80, 0x2fdf);
}

/* Normalizing sorts a run of marks in quadratic time, so a long run is parted, as in Unicode's
 * stream-safe format. `*marks` is the length of the run so far. */
static void part_marks(struct buf *line, int32_t code, size_t *marks)
{
    *marks = code >= FIRST_COMBINING && utf8proc_category(code) >= UTF8PROC_CATEGORY_MN &&
                     utf8proc_category(code) <= UTF8PROC_CATEGORY_ME
                 ? *marks + 1
                 : 0;
    if (*marks > MOST_MARKS) {
        prose_put(line, GRAPHEME_JOINER);
        *marks = 1;
    }
}

static void put_plain(struct buf *out, int32_t code, size_t *marks)
{
    int32_t parts[LONGEST_EXPANSION] = { code == 0xa0 || code == 0x202f ? ' ' : code };
    utf8proc_ssize_t count =
        !is_glyph_variant(code)
            ? 1
            : utf8proc_decompose_char(code, parts, COUNT(parts),
                                      UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
    for (utf8proc_ssize_t i = 0; i < count && i < LONGEST_EXPANSION; i++) {
        part_marks(out, parts[i], marks);
        prose_put(out, parts[i]);
    }
}

/* After an escape: the rest of a terminal's colour code, as saved logs have. */
static void skip_colour(struct slice *text)
{
    size_t n = 1;
    while (n < text->n && within(text->p[n], '0', ';'))
        n++;
    if (n < text->n && text->p[0] == '[' && (text->p[n] == 'm' || text->p[n] == 'K'))
        *text = slice_from(*text, n + 1);
}

/* Moves one line to `line`, and returns how many line breaks its end is worth. */
static int take_tidy_line(struct slice *text, struct buf *line)
{
    bool composed = true;
    int breaks = 0;
    for (size_t marks = 0; text->n && !breaks;) {
        size_t ascii = 0;
        while (ascii < text->n && within(text->p[ascii], ' ', '~'))
            ascii++;
        buf_add(line, (struct slice){ text->p, ascii });
        *text = slice_from(*text, ascii);
        marks = ascii ? 0 : marks;
        int32_t code = text->n ? prose_take(text) : '\n';
        code = code < 0 ? REPLACEMENT : code;
        if (code == '\r' && slice_starts(*text, slice_of("\n")))
            continue;
        if (code == '\f' || code == 0x2029)
            breaks = 2;
        else if (within(code, '\n', '\r') || code == 0x85 || code == 0x2028)
            breaks = 1;
        else if (code == '\x1b')
            skip_colour(text);
        else if (!is_invisible(code))
            put_plain(line, code, &marks);
        composed &= code < FIRST_COMBINING;
    }
    while (line->n && (line->p[line->n - 1] == ' ' || line->p[line->n - 1] == '\t'))
        buf_truncate(line, line->n - 1);
    if (!composed) {
        SCOPED(free_scoped) char *nfc = must_have(utf8proc_NFC((const uint8_t *)buf_text(line)));
        buf_truncate(line, 0);
        buf_add_text(line, nfc);
    }
    return breaks;
}

void prose_tidy(struct slice text, struct buf *out)
{
    SCOPED(buf_free) struct buf line = { 0 };
    buf_room(out, text.n);
    for (bool blank = false; text.n; buf_truncate(&line, 0)) {
        int breaks = take_tidy_line(&text, &line);
        if (line.n && out->n)
            buf_add_text(out, blank ? "\n\n" : "\n");
        buf_add(out, buf_slice(&line));
        blank = !line.n || breaks > 1;
    }
}

static bool is_unknown(int32_t code)
{
    return (code < ' ' && code != '\n') || within(code, 0x7f, 0x9f) ||
           within(code, 0xe000, 0xf8ff) || code == REPLACEMENT;
}

void prose_add_known(struct buf *out, struct slice text)
{
    while (text.n) {
        int32_t code = prose_take(&text);
        if (code == ' ')
            prose_add_space(out);
        else if (!is_unknown(code))
            prose_put(out, code);
    }
}

bool prose_is_junk(struct slice text)
{
    size_t all = 0, unknown = 0, symbols = 0, latin = 0, vowels = 0, accented = 0;
    for (int32_t code, last = 0; text.n; last = code) {
        code = prose_take(&text);
        /* A row of dots or dashes counts once. */
        if (code == ' ' || code == '\n' || code == '.' ||
            (code == last && (code == '-' || code == '_' || code == '=' || code == '*')))
            continue;
        bool letter = within(code | 0x20, 'a', 'z');
        all++;
        latin += letter;
        vowels += letter && strchr("aeiouy", code | 0x20);
        accented += within(code, 0xa1, 0xff);
        unknown += is_unknown(code);
        symbols += within(code, '!', '~') && !letter && !within(code, '0', '9');
    }
    return unknown * 4 > all || symbols * 2 > all || (all > 20 && accented * 2 > all) ||
           (latin > 100 && latin * 2 > all && vowels * 5 < latin);
}
