#include "model/choice.h"

#include <fnmatch.h>

#define FIVE_DIGITS "[0-9][0-9][0-9][0-9][0-9]"

static const char split_ending[] = "-00001-of-00002.gguf";
static const char *const preferred[] = { "Q4_K_M", "Q4_K",   "Q4_K_S", "Q4_K_XL", "Q4_0",
                                         "Q5_K_M", "Q5_K_S", "Q5_0",   "Q6_K",    "Q8_0",
                                         "F16",    "FP16",   "BF16",   "F32" };

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

static bool is_split(const char *path)
{
    return matches("*-" FIVE_DIGITS "-of-" FIVE_DIGITS ".gguf", path);
}

/* A whole model or the first part of one; not a vision projector or calibration data. */
static bool starts_model(const char *path)
{
    const char *name = basename(path);
    return matches("*.gguf", name) && !matches("*mmproj*", name) && !matches("imatrix*", name) &&
           !matches("*imatrix.gguf", name) &&
           (!is_split(name) || matches("*-00001-of-" FIVE_DIGITS ".gguf", name));
}

/* The last word of the path that is like Q4_K_M, IQ3_XS, F16 or MXFP4. */
static struct quantization_name quantization_of(const char *path)
{
    static const char *const patterns[] = { "Q[1-8]_*", "[IT]Q[1-8]_*", "F16",  "FP16",
                                            "BF16",     "F32",          "FP32", "[MN][XV]FP4*" };
    struct quantization_name found = { 0 }, word;
    for (const char *at = path; *at; at++) {
        if (at > path && !strchr("-._/ ", at[-1]))
            continue;
        snprintf(word.text, sizeof word.text, "%.*s", (int)strcspn(at, "-./ "), at);
        for (size_t i = 0; i < COUNT(patterns); i++)
            if (matches(patterns[i], word.text) &&
                !quantization_read(word.text, &found, &(struct err){ 0 }))
                found.text[0] = 0;
    }
    return found;
}

/* Some publishers put a word of their own first, as in UD-Q4_K_XL. */
static bool is_wanted(const char *path, const char *quantization, const char *wanted)
{
    const char *dash = strrchr(wanted, '-');
    return strcmp(quantization, dash ? dash + 1 : wanted) == 0 && strcasestr(path, wanted);
}

/* Lower is better; SIZE_MAX does not suit. */
static size_t rank(const char *path, const char *quantization, const char *wanted, bool alone)
{
    if (*wanted)
        return is_wanted(path, quantization, wanted) ? 0 : SIZE_MAX;
    for (size_t i = 0; i < COUNT(preferred); i++)
        if (strcmp(quantization, preferred[i]) == 0)
            return i;
    return alone ? 0 : SIZE_MAX;
}

static bool add_other_parts(const struct hub *hub, struct choice *choice, struct err *e)
{
    const char *first = choice->parts[0]->path;
    const char *ending = first + strlen(first) - strlen(split_ending);
    size_t count = strtoul(ending + strlen("-00001-of-"), NULL, 10);
    if (count > MOST_PARTS)
        return fail(e, "%.200s has more than %d parts", first, MOST_PARTS);
    for (; choice->count < count; choice->count++) {
        SCOPED(free_scoped)
        char *path = text_format("%.*s-%05zu%s", (int)(ending - first), first, choice->count + 1,
                                 ending + strlen("-00001"));
        if (!(choice->parts[choice->count] = hub_find(hub, path)))
            return fail(e, "%s lacks the part %.200s", hub->repository, path);
    }
    return true;
}

bool choose_gguf(const struct hub *hub, const char *wanted, struct choice *out, struct buf *offered,
                 struct err *e)
{
    size_t models = 0, best = SIZE_MAX;
    *out = (struct choice){ 0 };
    for (size_t i = 0; i < hub->file_count; i++)
        models += starts_model(hub->files[i].path);
    for (const struct hub_file *file = hub->files; file < hub->files + hub->file_count; file++) {
        if (!starts_model(file->path))
            continue;
        struct quantization_name quantization = quantization_of(file->path);
        size_t place = rank(file->path, quantization.text, wanted, models == 1);
        buf_printf(offered, " %.60s",
                   *quantization.text ? quantization.text : basename(file->path));
        /* Of two with the same quantization, the one with the plainer name. */
        if (place < best ||
            (place == best && out->count && strlen(file->path) < strlen(out->parts[0]->path))) {
            best = place;
            out->quantization = quantization;
            out->parts[0] = file;
            out->count = 1;
        }
    }
    return !out->count || !is_split(out->parts[0]->path) || add_other_parts(hub, out, e);
}
