#include "os/vram.h"

#include <stdlib.h>
#include <string.h>

#include "base/measured.h"
#include "base/stamp.h"
#include "os/spawn.h"

enum { READING_US = 4000000, MIB = 1 << 20, MOST_WORDS = 16, UNKNOWN = -1 };

static const struct vram_reading unknown = { UNKNOWN, UNKNOWN };

struct words {
    struct slice at[MOST_WORDS]; /* empty past the last */
};

/* Splits the next line that is not blank at spaces and commas. */
static bool take_words(struct slice *text, struct words *out)
{
    *out = (struct words){ 0 };
    size_t count = 0;
    for (struct slice line; !count && take_line(text, &line);) {
        for (size_t start = 0, end = 0; end <= line.n && count < MOST_WORDS; end++) {
            if (end < line.n && !strchr(" ,\t\r", line.p[end]))
                continue;
            if (end > start)
                out->at[count++] = (struct slice){ line.p + start, end - start };
            start = end + 1;
        }
    }
    return count > 0;
}

static bool is(struct slice word, const char *text)
{
    return slice_equal(word, slice_of(text));
}

/* "[N/A]", "-" and NVML's "all ones" are unknown. */
static int64_t number(struct slice word, int64_t unit)
{
    int64_t value = 0;
    for (size_t i = 0; i < word.n; i++)
        if (word.p[i] < '0' || word.p[i] > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, word.p[i] - '0', &value))
            return UNKNOWN;
    return !word.n || __builtin_mul_overflow(value, unit, &value) ? UNKNOWN : value;
}

static void add(int64_t *sum, int64_t bytes)
{
    if (*sum < 0 || bytes < 0 || __builtin_add_overflow(*sum, bytes, sum))
        *sum = UNKNOWN;
}

/* The driver's tools get none of the rest of the environment, which may hold content. */
static bool ask(const char *const *argv, int64_t deadline, struct buf *out)
{
    const char *folders = getenv("LD_LIBRARY_PATH");
    SCOPED(free_scoped) char *entry = folders ? text_format("LD_LIBRARY_PATH=%s", folders) : NULL;
    return spawn_until(argv, (const char *const[]){ entry, NULL }, deadline, out,
                       &(struct err){ 0 });
}

static bool read_nvml(pid_t pid, int64_t deadline, struct vram_reading *out)
{
    SCOPED(free_scoped) char *helper = sibling_program_path("tacet-nvml");
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(ask((const char *const[]){ helper, NULL }, deadline, &text));
    struct words line;
    bool counted = false; /* Each of a GPU's lists gives all that the process holds there. */
    for (struct slice rest = buf_slice(&text); take_words(&rest, &line);) {
        if (is(line.at[0], "device")) {
            add(&out->device_bytes, number(line.at[1], 1));
            counted = false;
        } else if (!counted && number(line.at[1], 1) == pid) {
            add(&out->process_bytes, number(line.at[2], 1));
            counted = true;
        }
    }
    return true;
}

static bool query_smi(const char *query, int64_t deadline, struct buf *out)
{
    return ask((const char *const[]){ "nvidia-smi", query, "--format=csv,noheader,nounits", NULL },
               deadline, out);
}

static int64_t smi_device_bytes(int64_t deadline)
{
    SCOPED(buf_free) struct buf text = { 0 };
    int64_t bytes = query_smi("--query-gpu=memory.used", deadline, &text) && text.n ? 0 : UNKNOWN;
    struct words line;
    for (struct slice rest = buf_slice(&text); take_words(&rest, &line);)
        add(&bytes, number(line.at[0], MIB));
    return bytes;
}

static bool read_compute_apps(pid_t pid, int64_t deadline, struct vram_reading *out)
{
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(query_smi("--query-compute-apps=pid,used_memory", deadline, &text));
    struct words line;
    for (struct slice rest = buf_slice(&text); take_words(&rest, &line);) {
        TRY(number(line.at[0], 1) >= 0); /* An error message is not an empty list. */
        if (number(line.at[0], 1) == pid)
            add(&out->process_bytes, number(line.at[1], MIB));
    }
    out->device_bytes = smi_device_bytes(deadline);
    return true;
}

/* The place in a row of the column that `heading` names after its "#", or -1. */
static int column(const struct words *heading, const char *name)
{
    for (int i = 1; is(heading->at[0], "#") && i < MOST_WORDS; i++)
        if (is(heading->at[i], name))
            return i - 1;
    return -1;
}

/* The columns differ from one driver to the next. */
static bool read_pmon(pid_t pid, int64_t deadline, struct vram_reading *out)
{
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(ask((const char *const[]){ "nvidia-smi", "pmon", "-c", "1", "-s", "m", NULL }, deadline,
            &text));
    struct slice rest = buf_slice(&text);
    struct words line;
    TRY(take_words(&rest, &line));
    int process = column(&line, "pid"), held = column(&line, "fb");
    TRY(process >= 0 && held >= 0);
    while (take_words(&rest, &line))
        if (number(line.at[process], 1) == pid)
            add(&out->process_bytes, number(line.at[held], MIB));
    out->device_bytes = smi_device_bytes(deadline);
    return true;
}

static const struct vram_source {
    const char *name, *sees;
    bool (*read)(pid_t pid, int64_t deadline, struct vram_reading *out);
} sources[] = {
    { "nvml", "NVML lists compute and graphics processes", read_nvml },
    { "nvidia_smi_compute_apps", "nvidia-smi lists compute processes only, to the MiB",
      read_compute_apps },
    { "nvidia_smi_pmon", "nvidia-smi pmon samples processes once, to the MiB", read_pmon },
};

void vram_before(pid_t pid, struct vram *out)
{
    *out = (struct vram){ pid, NULL, unknown, unknown };
    int64_t deadline = monotonic_us() + READING_US;
    for (size_t i = 0; i < COUNT(sources) && out->before.process_bytes <= 0; i++) {
        struct vram_reading reading = { 0 };
        if (sources[i].read(pid, deadline, &reading) && (!out->source || reading.process_bytes > 0))
            *out = (struct vram){ pid, &sources[i], reading, unknown };
    }
}

void vram_after(struct vram *vram)
{
    struct vram_reading reading = { 0 };
    if (vram->source && vram->source->read(vram->pid, monotonic_us() + READING_US, &reading))
        vram->after = reading;
}

void vram_write(const struct vram *vram, struct node parent, const char *key)
{
    if (!vram->source) {
        put_unmeasured(parent, key,
                       vram->pid ? "neither NVML nor nvidia-smi answered, and only "
                                   "NVIDIA's GPUs have them"
                                 : "no GPU was used");
        return;
    }
    struct node out = put_object(parent, key);
    /* The control: absence from a list means nothing unless the process was in it before. */
    bool seen = vram->before.process_bytes > 0;
    int64_t left = seen ? vram->after.process_bytes : UNKNOWN;
    put_text(out, "status", left < 0 ? "inconclusive" : left ? "still_held" : "released");
    put_text(out, "source", vram->source->name);
    put_format(out, "claim_boundary", "%s. %s Device figures include other programs.",
               vram->source->sees,
               seen ? "That can show that the engine's memory was released, not that it was zeroed."
                    : "It had no figure for the engine, so it proves nothing about the engine.");
    const char *silent = "the driver gave no figure";
    put_bytes(out, "before_bytes", seen ? vram->before.process_bytes : UNKNOWN, silent);
    put_bytes(out, "after_bytes", left, silent);
    put_bytes(out, "device_before_bytes", vram->before.device_bytes, silent);
    put_bytes(out, "device_after_bytes", vram->after.device_bytes, silent);
}
