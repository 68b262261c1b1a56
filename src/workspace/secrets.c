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
    { .source = "\\b(eyJ[\\w-]{10,}+\\.[\\w-]{10,}+\\.[\\w-]{10,}+)" },
    { .source = "\\b(gh[pousr]_[A-Za-z0-9]{20,}+)" },
    { .source = "\\b(github_pat_\\w{20,}+)" },
    { .source = "\\b(glpat-[\\w-]{20,}+)" },
    { .source = "\\b(sk-(?=[\\w-]{0,200}[0-9A-Z])[\\w-]{20,}+|sk_(?:live|test)_\\w{16,}+)" },
    { .source = "\\b(xox[abeprs]-[\\w-]{10,}+)" },
    { .source = "\\b(hf_[A-Za-z0-9]{30,}+)" },
    { .source = "\\b(npm_[A-Za-z0-9]{30,}+)" },
    { .source = "Bearer ((?=[\\w.~+/=-]{0,200}\\d)[\\w.~+/=-]{20,}+)" },
    { .source = "://[^\\s:/@\"']{0,200}+:([^\\s@/\"'${}<>%]{4,200}+)@" },
};

#define ASSIGNED                                                                                   \
    "[\"']?\\]?[ \\t]*+(?::[ \\t]*+\\w++[ \\t]*+(?==)|\\[\\d*+\\][ "                               \
    "\\t]*+|(?=[\"']))?(?::=|=>|[:=]|(?<=[ \\t])(?=\"))[ \\t]*+"                                   \
    "(?:[bur]?[\"'`]([^\"'`\\s]{6,}+)[\"'`]|([\\w!@#%^&*+/=~.-]{8,}+)[ \\t]*+\\r?$)"

/* Group 1 is a value in quotes, and group 2 one without. */
static struct pattern assignments[] = {
    { .source = "(?i)pass(?:word|wd|phrase)" ASSIGNED },
    { .source = "(?i)secret" ASSIGNED },
    { .source = "(?i)token" ASSIGNED },
    { .source = "(?i)key(?<=apikey|api.key|access.key|accesskey|secret.key|secretkey|private.key|"
                "privatekey|auth.key|signing.key|encryption.key|license.key)" ASSIGNED },
};

static struct pattern private_key = {
    .source = "-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----([\\s\\S]{0,16384}?)-----END "
};
static struct pattern key_line = { .source = "(?:\\\\n)?([A-Za-z0-9+/=]{16,}+)" };
/* A template, the name of a variable, a path or an address. */
static struct pattern reference = {
    .source = "\\A(?:.*(?:\\$\\{|\\{\\{|\\{\\w*\\}|%\\(|%s|://)|[$<\\[/]|\\.{1,2}/|(.)\\1*+\\z|"
              "(?i:[a-z_.-]*(?:passw(?:or)?d|secret|token|key))\\z)"
};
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

void secrets_learn(struct secrets *secrets, const char *path, struct slice text)
{
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (struct match m = { 0 }; pattern_next(&shapes[i], text, &m);)
            learn(secrets, m.group[1]);
    for (struct match m = { 0 }; pattern_next(&private_key, text, &m);)
        for (struct match line = { 0 }; pattern_next(&key_line, m.group[1], &line);)
            learn(secrets, line.group[1]);
    for (size_t i = 0; i < COUNT(assignments); i++) {
        for (struct match m = { 0 }; pattern_next(&assignments[i], text, &m);) {
            struct slice value = m.group[m.group[1].n ? 1 : 2];
            if (!pattern_is_in(&reference, value) &&
                (m.group[1].n || !pattern_is_in(&source_code, slice_of(path))))
                learn(secrets, value);
        }
    }
}

static int by_value(const void *a, const void *b)
{
    return strcmp(buf_text(&((const struct secret *)a)->value),
                  buf_text(&((const struct secret *)b)->value));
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

/* The longest value that starts at `at`. */
static const struct secret *find_at(const struct secrets *secrets, struct slice text, size_t at)
{
    const struct secret *all = BUF_ITEMS(&secrets->list, struct secret), *found = NULL;
    size_t low = 0;
    for (size_t high = secrets->sorted, middle; low < high;) {
        middle = low + (high - low) / 2;
        if (memcmp(all[middle].value.p, text.p + at, SHORTEST) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < secrets->sorted && !memcmp(all[low].value.p, text.p + at, SHORTEST); low++)
        if (slice_starts(slice_from(text, at), buf_slice(&all[low].value)) &&
            (!all[low].is_word || is_set_apart(text, at, all[low].value.n)))
            found = &all[low];
    return found;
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
