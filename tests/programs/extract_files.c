/* extract_files [OPTION=VALUE...] FILE...: prints a line of JSON for each file, then one for the
 * run. With text=1 it prints only what was read. */
#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/schema.h"
#include "corpus/extraction.h"
#include "os/confine.h"
#include "os/guard.h"
#include "os/interrupt.h"
#include "os/wiping_heap.h"

static struct options {
    int64_t ocr, upload, air_gap, text, runs, refuse;
    const char *languages;
    int64_t page_ms, file_ms, memory, most_text, workers;
} options = { .ocr = 1, .runs = 1 };

#define NUMBER(name)                                                                               \
    {                                                                                              \
        FIELD(struct options, name, FIELD_INT), .max = INT64_MAX                                   \
    }
static const struct field option_fields[] = {
    NUMBER(ocr),     NUMBER(upload),
    NUMBER(air_gap), NUMBER(text),
    NUMBER(runs),    NUMBER(refuse),
    NUMBER(page_ms), NUMBER(file_ms),
    NUMBER(memory),  NUMBER(most_text),
    NUMBER(workers), { FIELD(struct options, languages, FIELD_TEXT) },
    { 0 },
};

struct attempt {
    pthread_t thread;
    struct extraction_plan plan;
    struct node progress;
    int status;
};

static void print(struct node line)
{
    SCOPED(buf_free) struct buf text = { 0 };
    node_write(line, false, &text);
    puts(buf_text(&text));
    fflush(stdout);
}

static bool done(void *attempt, size_t index, const struct document *document, struct err *e)
{
    static const char *const outcomes[] = { "read", "unsupported", "failed" };
    if (options.refuse)
        return fail(e, "the caller refused");
    if (options.text) {
        for (size_t i = 0; i < document->page_count; i++)
            puts(buf_text(&document->pages[i].text));
        return document->outcome == DOCUMENT_READ || fail(e, "%s", document->problem.text);
    }
    SCOPED(node_free) struct node line = node_new();
    put_text(line, "name", ((struct attempt *)attempt)->plan.sources[index].name);
    put_text(line, "outcome", outcomes[document->outcome]);
    put_text(line, "problem", document->problem.text);
    put_text(line, "unread", buf_text(&document->unread));
    put_int(line, "pdf_pages_seen", document->pdf_pages_seen);
    put_int(line, "pdf_pages_ocrd", document->pdf_pages_ocrd);
    struct node pages = put_array(line, "pages");
    for (size_t i = 0; i < document->page_count; i++) {
        struct node page = put_object(pages, NULL);
        put_int(page, "number", document->pages[i].number);
        put_slice(page, "text", buf_slice(&document->pages[i].text));
        put_bool(page, "by_ocr", document->pages[i].by_ocr);
    }
    print(line);
    return true;
}

static void progress(void *attempt, uint64_t steps, uint64_t total)
{
    put_real(((struct attempt *)attempt)->progress, NULL, (double)steps / (double)total);
}

static void *run(void *attempt)
{
    struct attempt *a = attempt;
    SCOPED(node_free) struct node line = node_new();
    a->progress = put_array(line, "progress");
    struct wipes evidence = { 0 };
    struct err e = { 0 };
    if (!extraction_run(&a->plan, &evidence, &e)) {
        fprintf(stderr, "%s\n", e.text);
        a->status = (int)e.kind;
    }
    wipes_write(&evidence, line);
    put_bool(line, "control_holds", !evidence.workers_without_control);
    if (!options.text)
        print(line);
    return NULL;
}

static bool prepare(char ***arguments, struct err *e)
{
    for (char *value; **arguments && (value = strchr(**arguments, '=')); ++*arguments) {
        *value = 0;
        TRY(schema_set(option_fields, **arguments, value + 1, **arguments, &options, e));
    }
    interrupt_catch();
    return sodium_init() >= 0 && guard_begin(-1, e) && (!options.air_gap || confine_air_gap(e));
}

int main(int argc, char **argv)
{
    wiping_heap_begin();
    struct err e = { 0 };
    char **files = argv + 1;
    bool ready = prepare(&files, &e);
    size_t count = (size_t)(argv + argc - files);
    SCOPED(free_scoped) struct source *sources = must_have(calloc(count + 1, sizeof *sources));
    for (size_t i = 0; i < count && ready; i++) {
        struct buf bytes = { 0 };
        ready = !options.upload || file_read(files[i], SIZE_MAX / 8, &bytes, &e);
        sources[i] =
            (struct source){ files[i], options.upload ? NULL : files[i], { bytes.p, bytes.n } };
    }
    if (!ready) {
        fprintf(stderr, "%s\n", e.text);
        return FAILED_SETUP;
    }
    SCOPED(free_scoped)
    struct attempt *attempts = must_have(calloc((size_t)options.runs, sizeof *attempts));
    for (struct attempt *a = attempts; a < attempts + options.runs; a++) {
        a->plan = (struct extraction_plan){ sources,
                                            count,
                                            options.ocr,
                                            options.languages,
                                            a,
                                            done,
                                            progress,
                                            interrupt_fd(),
                                            { options.page_ms, options.file_ms, options.memory,
                                              options.most_text, options.workers } };
        pthread_create(&a->thread, NULL, run, a);
    }
    int status = 0;
    for (struct attempt *a = attempts; a < attempts + options.runs; a++) {
        pthread_join(a->thread, NULL);
        status |= a->status;
    }
    for (size_t i = 0; i < count; i++)
        free((void *)sources[i].bytes.p);
    return status;
}
