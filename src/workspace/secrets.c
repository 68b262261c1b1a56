#include "workspace/secrets.h"

#include <sodium.h>
#include <string.h>

#include "workspace/pattern.h"

enum { SHORTEST = 4, LONGEST_WORD = 11 };

struct secret {
    struct buf value;
    uint32_t name; /* random, so that it says nothing of the value */
    bool is_word;  /* too ordinary to be masked outside quotes and addresses */
};

/* One pattern for each rare byte sequence is far quicker than one for them all. */
static struct pattern shapes[] = {
    { .source = "\\b((?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\\w-]{30,}+)" },
    { .source = "(?<![\\w-])(eyJ[\\w-]{10,}+\\.[\\w-]{10,}+\\.[\\w-]{10,}+)" },
    { .source = "\\b(gh[pousr]_[A-Za-z0-9]{20,}+)" },
    { .source = "\\b(github_pat_\\w{20,}+)" },
    { .source = "\\b(glpat-[\\w-]{20,}+)" },
    { .source = "\\b(sk-(?=[\\w-]{0,200}[0-9A-Z])[\\w-]{20,}+|sk_(?:live|test)_\\w{16,}+)" },
    { .source = "\\b(xox[abeprs]-[\\w-]{10,}+)" },
    { .source = "\\b(hf_[A-Za-z0-9]{30,}+)" },
    { .source = "\\b(npm_[A-Za-z0-9]{30,}+)" },
    { .source = "Bearer ((?=[\\w.~+/=-]{0,200}\\d)[\\w.~+/=-]{20,}+)" },
};
static struct pattern in_address = { .source =
                                         "://[^\\s:/@\"']{0,200}+:([^\\s@/\"'${}<>]{4,200}+)@" };

/* What lies between a name and its value: "]: str =", "[16] =", ":=", "=>", or a #define's space.
 */
#define ASSIGNED                                                                                   \
    "[\"']?\\]?[ \\t]*+"                                                                           \
    "(?::[ \\t]*+\\w++[ \\t]*+(?==)|\\[\\d*+\\][ \\t]*+)?"                                         \
    "(?::=|=>|[:=]|(?<=[ \\t])(?=\"))[ \\t]*+"                                                     \
    "(?:[bur]?[\"'`]([^\"'`\\s]{6,}+)[\"'`]|"                                                      \
    "([\\w!@#%^&*+/=~.-]{8,512}+)(?:[ \\t]*+\\r?$|[ \\t]++#|([ \\t])))"

/* Group 1 is a value in quotes, group 2 one without, and group 3 is there if more words follow.
 * The first name has other meanings too. */
static struct pattern assignments[] = {
    { .source = "(?i)token" ASSIGNED },
    { .source = "(?i)pass(?:word|wd|phrase|(?<=db_pass|(?-i:_PASS)))" ASSIGNED },
    { .source = "(?i)secret" ASSIGNED },
    { .source = "(?i)key(?<=apikey|api.key|access.key|accesskey|secret.key|secretkey|private.key|"
                "privatekey|auth.key|signing.key|encryption.key|license.key)" ASSIGNED },
};

static struct pattern private_key = {
    .source = "-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----((?:[^-]++|-(?!----))*+)-----END "
};
static struct pattern key_line = {
    .source = "(?:\\\\n)?(?|([A-Za-z0-9+/=]{40,}+)|(?=[A-Za-z]*+[0-9+/=])([A-Za-z0-9+/=]{16,}+)|"
              "[A-Za-z0-9+/=]++)"
};
/* A template, the name of a variable or a header, a path or an address. */
static struct pattern reference = {
    .source = "\\$[{(]|\\{\\{|\\{\\w*+\\}|%\\(|://|"
              "\\A(?:(.)\\1*+|\\$[A-Za-z_]++|%s.*|<.*>|\\[.*\\]|[.~]{0,2}/[a-z0-9_./-]*+|"
              "(?i:(?:[a-z]++[_.]|x-[a-z-]*|api-?)?(?:pass|passw(?:or)?d|secret|token|key))|"
              "[A-Z_]*_(?:PASSWORD|SECRET|TOKEN|KEY)|[a-z]++(?:Password|Secret|Token|Key))\\z"
};
/* What a lexer calls a token: a few words, a piece of markup or a regular expression. */
static struct pattern syntax = { .source =
                                     "\\A(?:.{1,9}+|[A-Za-z_.:-]{1,19}+|\\W*+)\\z|[\\\\(|<]" };
static struct pattern generated = { .source = "\\A(?=.*[A-Za-z])(?=.*\\d)[^.]*+\\.?\\z" };
static struct pattern source_code = {
    .source = "\\.(?:py|pyi|[cm]?[jt]sx?|[ch]|cc|[ch]pp|go|rs|java|kt|rb|php|cs|swift|lua)\\z"
};
static struct pattern word = { .source = "\\A[a-z_-]++\\z" };
static struct pattern placeholder = { .source = "__SECRET_[0-9a-f]{8}__" };

static unsigned start_of(const uint8_t *p)
{
    uint32_t four;
    memcpy(&four, p, sizeof four);
    return (four * 0x9e3779b1U) >> 16;
}

static void learn(struct secrets *secrets, struct slice value)
{
    if (value.n < SHORTEST || secrets_placeholder_is_in(value))
        return;
    struct secret secret = { .name = randombytes_random(),
                             .is_word = value.n <= LONGEST_WORD && pattern_is_in(&word, value) };
    buf_add(&secret.value, value);
    pthread_mutex_lock(&secrets->lock);
    secrets->starts[start_of(value.p) / 8] |= (uint8_t)(1 << start_of(value.p) % 8);
    BUF_PUSH(&secrets->list, secret);
    pthread_mutex_unlock(&secrets->lock);
}

/* Without quotes it is a variable in source code, and in prose unless it looks made up. */
static bool is_literal(const struct match *m, const char *path)
{
    if (path && pattern_is_in(&source_code, slice_of(path)))
        return false;
    return (path && !m->group[3].n) || pattern_is_in(&generated, m->group[2]);
}

void secrets_learn(struct secrets *secrets, const char *path, struct slice text)
{
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (struct match m = { 0 }; pattern_next(&shapes[i], text, &m);)
            learn(secrets, m.group[1]);
    for (struct match m = { 0 }; pattern_next(&in_address, text, &m);)
        if (!pattern_is_in(&reference, m.group[1]))
            learn(secrets, m.group[1]);
    for (struct match m = { 0 }; pattern_next(&private_key, text, &m);)
        for (struct match line = { 0 }; pattern_next(&key_line, m.group[1], &line);)
            learn(secrets, line.group[1]);
    for (size_t i = 0; i < COUNT(assignments); i++) {
        for (struct match m = { 0 }; pattern_next(&assignments[i], text, &m);) {
            struct slice value = m.group[m.group[1].n ? 1 : 2];
            if ((m.group[1].n || is_literal(&m, path)) && !pattern_is_in(&reference, value) &&
                (i || !pattern_is_in(&syntax, value)))
                learn(secrets, value);
        }
    }
}

static size_t common_start(struct slice a, struct slice b)
{
    size_t n = 0;
    while (n < a.n && n < b.n && a.p[n] == b.p[n])
        n++;
    return n;
}

static int compare(struct slice a, struct slice b)
{
    size_t n = common_start(a, b);
    return (n < a.n ? a.p[n] : -1) - (n < b.n ? b.p[n] : -1);
}

static int by_value(const void *a, const void *b)
{
    return compare(buf_slice(&((const struct secret *)a)->value),
                   buf_slice(&((const struct secret *)b)->value));
}

/* A value that was known before keeps its name. */
static void sort(struct secrets *secrets)
{
    struct secret *all = BUF_ITEMS(&secrets->list, struct secret);
    size_t count = BUF_COUNT(&secrets->list, struct secret), kept = secrets->sorted;
    if (kept == count)
        return;
    qsort(all + kept, count - kept, sizeof *all, by_value);
    for (size_t i = kept; i < count; i++) {
        if ((kept && !by_value(&all[kept - 1], &all[i])) ||
            bsearch(&all[i], all, secrets->sorted, sizeof *all, by_value))
            buf_free(&all[i].value);
        else
            all[kept++] = all[i];
    }
    buf_truncate(&secrets->list, kept * sizeof *all);
    qsort(all, secrets->sorted = kept, sizeof *all, by_value);
}

static bool is_delimiter(struct slice text, size_t at)
{
    return at < text.n && text.p[at] && strchr("\"'`:@", text.p[at]);
}

static bool ends_line(struct slice text, size_t at)
{
    return at == text.n || text.p[at] == '\n' || text.p[at] == '\r';
}

/* A word counts between quotes, in an address, and as all that follows = or : on a line. */
static bool is_set_apart(struct slice text, size_t at, size_t n)
{
    size_t before = at - 1 - (at > 1 && text.p[at - 1] == ' ');
    return at && ((is_delimiter(text, at - 1) && is_delimiter(text, at + n)) ||
                  ((text.p[before] == '=' || text.p[before] == ':') && ends_line(text, at + n)));
}

/* The longest value that starts at `at`. It is the last that sorts before the text, or is shorter
 * than what that one has in common with it. */
static const struct secret *find_at(const struct secrets *secrets, struct slice text, size_t at)
{
    const struct secret *all = BUF_ITEMS(&secrets->list, struct secret);
    for (struct slice rest = slice_from(text, at); rest.n >= SHORTEST;) {
        size_t low = 0;
        for (size_t high = secrets->sorted, middle; low < high;) {
            middle = low + (high - low) / 2;
            if (compare(buf_slice(&all[middle].value), rest) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        if (!low--)
            break;
        size_t n = common_start(buf_slice(&all[low].value), rest);
        if (n == all[low].value.n && (!all[low].is_word || is_set_apart(text, at, n)))
            return &all[low];
        rest.n = n - (n == all[low].value.n);
    }
    return NULL;
}

bool secrets_mask(struct secrets *secrets, struct slice text, struct buf *out)
{
    size_t done = 0;
    sort(secrets);
    for (size_t at = 0; secrets->sorted && at + SHORTEST <= text.n; at++) {
        unsigned start = start_of(text.p + at);
        const struct secret *secret =
            secrets->starts[start / 8] >> start % 8 & 1 ? find_at(secrets, text, at) : NULL;
        if (!secret)
            continue;
        buf_add(out, (struct slice){ text.p + done, at - done });
        buf_printf(out, "__SECRET_%08x__", secret->name);
        done = at + secret->value.n;
        at = done - 1;
    }
    buf_add(out, slice_from(text, done));
    return done;
}

bool secrets_placeholder_is_in(struct slice text)
{
    return pattern_is_in(&placeholder, text);
}

void secrets_free(struct secrets *secrets)
{
    for (size_t i = 0; i < BUF_COUNT(&secrets->list, struct secret); i++)
        buf_free(&BUF_ITEMS(&secrets->list, struct secret)[i].value);
    buf_free(&secrets->list);
    sodium_memzero(secrets, sizeof *secrets);
}
