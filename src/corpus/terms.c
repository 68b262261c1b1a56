#include "corpus/terms.h"

#include <libstemmer.h>
#include <sodium.h>
#include <string.h>
#include <utf8proc.h>

#include "base/text.h"

enum { REMEMBERED = 1 << 14, LONGEST_WORD = 64, PREFIX_LETTERS = 5, ARABIC_GRAM = 3 };

/* The language that most users of a script write. */
static const struct script {
    int32_t first, last;
    const char *stemmer;
    bool drops_marks;
} scripts[] = {
    { 0x0000, 0x036f, "english", true }, { 0x0370, 0x03ff, "greek", true },
    { 0x0400, 0x052f, "russian", true }, { 0x0530, 0x058f, "armenian", true },
    { 0x0590, 0x05ff, NULL, true },      { 0x0600, 0x06ff, "arabic", true },
    { 0x0900, 0x097f, "hindi", false },  { 0x0b80, 0x0bff, "tamil", false },
    { 0x1e00, 0x1fff, NULL, true },      { 0, INT32_MAX, NULL, false },
};

static const char common_words[] =
    " a about an and any are as at be been but by can could did do does for from had has have he "
    "her his how i if in into is it its me my not of on or our s say she should so than that the "
    "their them there these they this those to was we were what when where which who whom why will "
    "with would you your ";

struct analyzer {
    struct sb_stemmer *stemmers[COUNT(scripts)];
    struct remembered {
        uint64_t hash;
        struct word word;
    } * remembered;
};

struct analyzer *analyzer_new(void)
{
    struct analyzer *a = must_have(calloc(1, sizeof *a));
    a->remembered = must_have(calloc(REMEMBERED, sizeof *a->remembered));
    return a;
}

void analyzer_free(struct analyzer **analyzer)
{
    for (size_t i = 0; *analyzer && i < COUNT(scripts); i++)
        sb_stemmer_delete((*analyzer)->stemmers[i]);
    free(*analyzer ? (*analyzer)->remembered : NULL);
    free(*analyzer);
    *analyzer = NULL;
}

static uint64_t hash_term(struct slice text)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, text.p, text.n, key);
    return hash | 1;
}

static void add_term(struct word *word, struct slice text)
{
    uint64_t hash = hash_term(text);
    for (size_t i = 0; i < word->count; i++)
        if (word->terms[i] == hash)
            return;
    if (word->count < MOST_TERMS)
        word->terms[word->count++] = hash;
}

static void add_mapped(struct buf *out, struct slice text, int options)
{
    SCOPED(free_scoped) uint8_t *mapped = NULL;
    utf8proc_ssize_t n = utf8proc_map(text.p, (utf8proc_ssize_t)text.n, &mapped,
                                      (utf8proc_option_t)(options | UTF8PROC_COMPOSE));
    buf_add(out, (struct slice){ mapped, n > 0 ? (size_t)n : 0 });
}

static struct slice first_letters(struct slice text, size_t count)
{
    struct slice rest = text;
    while (count-- && rest.n)
        utf8_take(&rest);
    return (struct slice){ text.p, text.n - rest.n };
}

/* Arabic and Hebrew change a word at both ends and inside, so its pieces stand in for it. */
static void add_pieces(struct word *word, struct slice text)
{
    for (struct slice piece; text.n && (piece = first_letters(text, ARABIC_GRAM)).n >
                                           first_letters(text, ARABIC_GRAM - 1).n;
         utf8_take(&text))
        add_term(word, piece);
}

static struct word analyse(struct analyzer *a, struct slice text)
{
    SCOPED(buf_free) struct buf plain = { 0 }, spaced = { 0 };
    struct word word = { 0 };
    int32_t first = utf8_take(&(struct slice){ text.p, text.n });
    size_t s = 0;
    while (first < scripts[s].first || first > scripts[s].last)
        s++;
    if (scripts[s].stemmer && !a->stemmers[s])
        a->stemmers[s] = sb_stemmer_new(scripts[s].stemmer, NULL);
    struct slice stem = text;
    if (a->stemmers[s]) {
        stem.p = must_have((void *)sb_stemmer_stem(a->stemmers[s], text.p, (int)text.n));
        stem.n = (size_t)sb_stemmer_length(a->stemmers[s]);
    }
    add_mapped(&plain, stem, scripts[s].drops_marks ? UTF8PROC_STRIPMARK : 0);
    add_term(&word, buf_slice(&plain));
    buf_printf(&spaced, " %.*s ", (int)text.n, text.p);
    word.is_common = strstr(common_words, buf_text(&spaced));
    if (first >= 0x0590 && first <= 0x06ff) {
        buf_truncate(&plain, 0);
        add_mapped(&plain, buf_slice(&spaced), UTF8PROC_STRIPMARK);
        add_pieces(&word, slice_trim(buf_slice(&plain)));
    } else if (!word.is_common && !(first >= '0' && first <= '9')) {
        add_term(&word, first_letters(text, PREFIX_LETTERS));
    }
    return word;
}

static void add_word(struct analyzer *a, struct slice text, struct buf *words)
{
    if (!text.n)
        return;
    text = text.n > LONGEST_WORD ? first_letters(text, LONGEST_WORD) : text;
    uint64_t hash = hash_term(text);
    struct remembered *slot = &a->remembered[(hash >> 1) % REMEMBERED];
    if (slot->hash != hash)
        *slot = (struct remembered){ hash, analyse(a, text) };
    BUF_PUSH(words, slot->word);
}

enum class { GAP, LETTER, MARK, SIGN /* a character that is indexed in pairs */ };

static enum class class_of(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) return MARK;
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) return GAP;
    return is_written_without_spaces(code) || (code >= 0xac00 && code <= 0xd7a3) ? SIGN : LETTER;
}

/* Takes a character with the marks that follow it. */
static struct slice take_cluster(struct slice *text, int32_t *code)
{
    const uint8_t *start = text->p;
    *code = utf8_take(text);
    for (struct slice ahead = *text; ahead.n && class_of(utf8_take(&ahead)) == MARK;)
        *text = ahead;
    return (struct slice){ start, (size_t)(text->p - start) };
}

/* A Han character or a Hangul syllable means something alone; a letter of Thai or kana does not,
 * and goes in threes as well as pairs. */
static void add_sign(struct slice sign, int32_t code, const uint8_t *const before[2],
                     struct buf *words)
{
    struct word word = { 0 };
    bool alone = code >= 0x3400;
    if (alone)
        add_term(&word, sign);
    for (size_t i = 0; i < (alone ? 1U : 2U) && before[i]; i++)
        add_term(&word, (struct slice){ before[i], (size_t)(sign.p - before[i]) + sign.n });
    if (word.count)
        BUF_PUSH(words, word);
}

/* Turkish has a dotted and a dotless i in each case, and case folding pairs them wrongly for it. */
static void join_turkish_letters(struct buf *folded)
{
    size_t kept = 0;
    for (struct slice rest = buf_slice(folded); rest.n;) {
        bool dotless = slice_starts(rest, slice_of("\u0131"));
        bool dotted = slice_starts(rest, slice_of("i\u0307"));
        folded->p[kept++] = dotless ? 'i' : *rest.p;
        rest = slice_from(rest, dotted ? 3 : dotless ? 2 : 1);
    }
    buf_truncate(folded, kept);
}

static void read_unicode(struct analyzer *a, struct slice run, struct buf *words)
{
    SCOPED(buf_free) struct buf folded = { 0 };
    add_mapped(&folded, run, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    join_turkish_letters(&folded);
    struct slice rest = buf_slice(&folded), word = { rest.p, 0 };
    for (const uint8_t *before[2] = { 0 }; rest.n;) {
        int32_t code;
        struct slice cluster = take_cluster(&rest, &code);
        enum class class = class_of(code);
        if (class == LETTER) {
            word.n += cluster.n;
        } else {
            add_word(a, word, words);
            word = (struct slice){ rest.p, 0 };
        }
        if (class == SIGN)
            add_sign(cluster, code, before, words);
        before[1] = class == SIGN ? before[0] : NULL;
        before[0] = class == SIGN ? cluster.p : NULL;
    }
    add_word(a, word, words);
}

static bool is_in_run(uint8_t byte)
{
    return byte >= 0x80 || (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10;
}

void analyzer_read(struct analyzer *a, struct slice text, struct buf *words)
{
    uint8_t lower[LONGEST_WORD];
    for (size_t at = 0; at < text.n; at++) {
        size_t start = at;
        uint8_t bits = 0;
        for (; at < text.n && is_in_run(text.p[at]); bits |= text.p[at++])
            if (at - start < sizeof lower)
                lower[at - start] = text.p[at] | 0x20; /* Digits have that bit already. */
        if (bits & 0x80)
            read_unicode(a, (struct slice){ text.p + start, at - start }, words);
        else
            add_word(a,
                     (struct slice){ lower, at - start < sizeof lower ? at - start : sizeof lower },
                     words);
    }
    sodium_memzero(lower, sizeof lower);
}
