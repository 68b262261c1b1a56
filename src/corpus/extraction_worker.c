#include "corpus/extraction_worker.h"

#include <glob.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/stamp.h"
#include "base/text.h"

enum { LONGEST_SUFFIX = 16, STALL_SECONDS = 30 };

static bool has_language(const char *folder, const char *language, struct err *e)
{
    SCOPED(free_scoped) char *path = text_format("%s/%s.traineddata", folder, language);
    if (access(path, R_OK) == 0)
        return true;
    SCOPED(free_scoped) char *package = text_format("tesseract-ocr-%s", language);
    for (char *c = package; (c = strchr(c, '_'));)
        *c = '-';
    return fail_setup(e, "the OCR language '%s' is not installed: install the package %s", language,
                      package);
}

bool extractor_find_languages(const char *languages, char **folder, struct err *e)
{
    static const char usual[] = "/usr/{local/share,share/tesseract-ocr/*,share/tesseract,share}";
    const char *chosen = getenv("TESSDATA_PREFIX");
    SCOPED(free_scoped) char *pattern = text_format("%s/tessdata/*.traineddata", usual);
    SCOPED(globfree) glob_t found = { 0 };
    glob(pattern, GLOB_BRACE, NULL, &found);
    const char *first = found.gl_pathc ? found.gl_pathv[0] : "/usr/share/tessdata/";
    *folder = chosen && *chosen ? text_format("%s", chosen)
                                : text_format("%.*s", (int)(strrchr(first, '/') - first), first);
    SCOPED(free_scoped) char *list = text_format("%s", languages);
    for (char *rest = list, *language; (language = strsep(&rest, "+"));) {
        if (!*language || language[strspn(language, "abcdefghijklmnopqrstuvwxyz_0123456789"
                                                    "ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
            return fail_setup(e, "OCR languages are Tesseract's codes joined by +, as in eng+deu");
        TRY(has_language(*folder, language, e));
    }
    return true;
}

/* The control is taken now, since a worker that has crashed or hangs cannot search itself. */
static bool start(struct extractor *x, struct err *e)
{
    const struct extractor_setup *setup = x->setup;
    x->control_holds = false;
    TRY(worker_start(&x->worker, "tacet-extract", "extract", e));
    /* Against a worker that stops in the middle of a frame. */
    struct timeval stall = { .tv_sec = STALL_SECONDS };
    setsockopt(x->worker.channel.fd, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof stall);
    setsockopt(x->worker.channel.fd, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);

    struct uuid canary = uuid_new();
    struct markers markers = { .count = 1 };
    marker_set(markers.list, slice_of(canary.text));
    SCOPED(node_free) struct node plan = message_new("plan");
    put_text(plan, "canary", canary.text);
    put_int(plan, "memory", setup->limits.memory + (int64_t)setup->largest_upload);
    put_text(plan, "tessdata", setup->tessdata);
    put_text(plan, "languages", setup->languages);
    SCOPED(json_free) yyjson_doc *ready = NULL;
    SCOPED(json_free) yyjson_doc *scanned = NULL;
    struct evidence evidence = { 0 };
    TRY(worker_call(&x->worker, plan, STALL_SECONDS * 1000, &ready, e) &&
        evidence_before(&x->worker, &markers, &evidence, &scanned, e));
    x->control_holds = evidence.control_holds;
    return true;
}

void extractor_end(struct extractor *x)
{
    if (x->worker.pid) {
        struct evidence evidence = { .control_holds = x->control_holds };
        evidence_after(&x->worker, 0, &(struct markers){ 0 }, &evidence);
        wipes_count(&x->evidence, &x->worker, &evidence);
    }
    worker_release(&x->worker);
}

/* Takes the reply to a request that may not have got through. */
static bool await(struct extractor *x, bool sent, yyjson_doc **reply, enum fault *cause,
                  struct err *e)
{
    struct worker *w = &x->worker;
    struct pollfd fds[] = { { x->setup->stop, POLLIN, 0 }, { w->channel.fd, POLLIN, 0 } };
    if (!TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), sent ? (int)x->setup->limits.page_ms : 0))) {
        *cause = FAULT_TIME;
    } else if (!worker_receive(w, x->setup->stop, reply, e)) {
        TRY(e->kind == FAILED_WORK);
        bool starved = w->ended && w->status == W_EXITCODE(EXIT_OUT_OF_MEMORY, 0);
        *cause = starved ? FAULT_MEMORY : FAULT_CRASH;
    } else {
        int64_t said = json_int(yyjson_doc_get_root(*reply), "cause");
        *cause = sent && said >= 0 && said < FAULTS ? (enum fault)said : FAULT_CRASH;
    }
    if (*cause == FAULT_TIME || *cause == FAULT_MEMORY || *cause == FAULT_CRASH)
        extractor_end(x);
    return true;
}

bool extractor_open(struct extractor *x, const struct source *source, int fd, size_t size,
                    struct outline *out, struct err *e)
{
    TRY(x->worker.pid || start(x, e));
    const char *suffix = source->name ? strrchr(source->name, '.') : NULL;
    SCOPED(node_free) struct node request = message_new("open");
    put_int(request, "size", (int64_t)size);
    put_bool(request, "upload", fd < 0);
    put_text(request, "suffix", suffix && strlen(suffix) <= LONGEST_SUFFIX ? suffix : "");
    struct channel *channel = &x->worker.channel;
    bool sent =
        channel_send(channel, request, e) &&
        (fd < 0 ? channel_send_bytes(channel, source->bytes, e) : channel_send_fd(channel, fd, e));
    SCOPED(json_free) yyjson_doc *reply = NULL;
    *out = (struct outline){ 0 };
    TRY(await(x, sent, &reply, &out->cause, e));
    yyjson_val *root = yyjson_doc_get_root(reply);
    size_t pages = (size_t)json_int(root, "pages");
    if (!out->cause && pages > MOST_PAGES)
        out->cause = FAULT_PAGES;
    if (!out->cause)
        *out = (struct outline){ FAULT_NONE, pages, json_bool(root, "numbered"),
                                 json_bool(root, "pdf") };
    return true;
}

bool extractor_page(struct extractor *x, size_t index, size_t room, struct page_result *out,
                    struct err *e)
{
    SCOPED(node_free) struct node request = message_new("page");
    put_int(request, "index", (int64_t)index);
    put_int(request, "room", (int64_t)room);
    SCOPED(json_free) yyjson_doc *reply = NULL;
    TRY(await(x, channel_send(&x->worker.channel, request, e), &reply, &out->cause, e));
    if (!x->worker.pid)
        return true;
    yyjson_val *root = yyjson_doc_get_root(reply);
    size_t size = (size_t)json_int(root, "size");
    out->ocr_ran = json_bool(root, "ocr_ran");
    out->by_ocr = json_bool(root, "by_ocr");
    if (size > room || !channel_receive_bytes(&x->worker.channel, size, &out->text, e) ||
        strlen(buf_text(&out->text)) != size || utf8_valid_prefix(buf_slice(&out->text)) != size) {
        buf_truncate(&out->text, 0);
        out->cause = FAULT_CRASH;
        extractor_end(x);
    }
    return true;
}
