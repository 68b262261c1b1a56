/* tacet-extract: turns documents into text. corpus/extraction_protocol.h has the messages. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "extract/format.h"
#include "extract/ocr.h"
#include "extract/prose.h"
#include "extract/versions.h"
#include "os/confine.h"
#include "os/evidence.h"
#include "os/machine.h"
#include "os/worker_side.h"

enum { PDF_HEADER_WITHIN = 1024 };

static struct {
    const struct format *format;
    struct slice bytes;
    struct buf upload;
    bool mapped;
    size_t pages;
} file;

#define MAGIC(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static enum fault recognise(struct slice bytes, const char *suffix, const struct format **out)
{
    static const struct {
        struct slice magic;
        const char *suffix;
        const struct format *format;
    } kinds[] = {
        { MAGIC("%PDF-"), ".pdf", &pdf_format },
        { MAGIC("PK\3\4"), ".docx", &docx_format },
        { MAGIC("\x89PNG"), ".png", &image_format },
        { MAGIC("\xff\xd8\xff"), ".jpg", &image_format },
        { MAGIC("II*\0"), ".tif", &image_format },
        { MAGIC("MM\0*"), ".tiff", &image_format },
        { MAGIC("{\\rtf"), ".rtf", NULL },
    };
    bool promised = false;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (slice_starts(bytes, kinds[i].magic))
            return (*out = kinds[i].format) ? FAULT_NONE : FAULT_UNSUPPORTED;
        promised |= kinds[i].format && strcasecmp(suffix, kinds[i].suffix) == 0;
    }
    /* Something may come before a PDF's header, but a text may also speak of one. */
    struct slice head = { bytes.p, bytes.n < PDF_HEADER_WITHIN ? bytes.n : PDF_HEADER_WITHIN };
    bool text = plain_is_text(bytes);
    if (slice_find(head, kinds[0].magic) < head.n && (promised || !text))
        *out = &pdf_format;
    else if (text)
        *out = &plain_format;
    if (*out)
        return FAULT_NONE;
    /* Word wraps an encrypted DOCX in the container of its older format. */
    if (slice_starts(bytes, slice_of("\xd0\xcf\x11\xe0"))) {
        struct slice sealed = MAGIC("E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k");
        return promised && slice_find(bytes, sealed) < bytes.n ? FAULT_PASSWORD : FAULT_UNSUPPORTED;
    }
    return promised ? FAULT_DAMAGED : FAULT_UNSUPPORTED;
}

static void close_file(void)
{
    if (file.format && file.format->close)
        file.format->close();
    if (file.mapped)
        munmap((void *)file.bytes.p, file.bytes.n);
    buf_free(&file.upload);
    memset(&file, 0, sizeof file);
}

static bool receive_file(struct channel *channel, yyjson_val *request, struct err *e)
{
    size_t size = (size_t)json_int(request, "size");
    SCOPED(fd_close) int fd = -1;
    TRY(json_bool(request, "upload") ? channel_receive_bytes(channel, size, &file.upload, e)
                                     : channel_receive_fd(channel, &fd, e));
    void *map = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    file.mapped = map != MAP_FAILED;
    if (fd >= 0 && !file.mapped) /* It is empty, or its file system cannot map. */
        TRY(lseek(fd, 0, SEEK_SET) >= 0 && fd_read(fd, SIZE_MAX / 8, "the file", &file.upload, e));
    file.bytes = file.mapped ? (struct slice){ map, size } : buf_slice(&file.upload);
    return true;
}

/* Libraries that run out of memory tend to report something else, or nothing. */
static enum fault unless_starved(enum fault cause)
{
    return errno == ENOMEM ? FAULT_MEMORY : cause;
}

static bool answer_open(struct channel *channel, yyjson_val *request, struct err *e)
{
    close_file();
    TRY(receive_file(channel, request, e));
    enum fault cause = recognise(file.bytes, json_text(request, "suffix"), &file.format);
    cause = unless_starved(cause ? cause : file.format->open(file.bytes, &file.pages));
    SCOPED(node_free) struct node reply = message_new("open");
    put_int(reply, "cause", cause);
    put_int(reply, "pages", (int64_t)file.pages);
    put_bool(reply, "numbered", file.format && file.format->numbered);
    put_bool(reply, "pdf", file.format == &pdf_format);
    return channel_send(channel, reply, e);
}

static bool answer_page(struct channel *channel, yyjson_val *request, struct err *e)
{
    size_t index = (size_t)json_int(request, "index");
    struct reading reading = { .room = (size_t)json_int(request, "room") };
    enum fault cause = index < file.pages ? file.format->read(index, &reading) : FAULT_DAMAGED;
    cause = unless_starved(cause);
    SCOPED(buf_free) struct buf text = { 0 };
    prose_tidy(buf_slice(&reading.text), &text);
    buf_free(&reading.text);
    TRY(ocr_is_sound(e));
    if (text.n > reading.room) {
        buf_free(&text);
        cause = FAULT_TEXT;
    }
    SCOPED(node_free) struct node reply = message_new("page");
    put_int(reply, "cause", cause);
    put_bool(reply, "ocr_ran", reading.ocr_ran);
    put_bool(reply, "by_ocr", reading.by_ocr);
    put_int(reply, "size", (int64_t)text.n);
    return channel_send(channel, reply, e) && channel_send_bytes(channel, buf_slice(&text), e);
}

static bool answer_scan(struct channel *channel, yyjson_val *request, struct err *e)
{
    SCOPED(node_free) struct node reply = message_new("scan");
    evidence_scan_here(request, reply);
    return channel_send(channel, reply, e);
}

static void on_fatal_signal(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): reading errno is safe. */
    _exit(errno == ENOMEM ? EXIT_OUT_OF_MEMORY : 128 + number);
}

static bool limit_memory(int64_t bytes, struct err *e)
{
    struct rlimit limit;
    rlim_t most = (rlim_t)(machine_number("/proc/self/status", "VmData:") * 1024 + bytes);
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = limit.rlim_max = most < limit.rlim_cur ? most : limit.rlim_cur;
    signal(SIGABRT, on_fatal_signal);
#ifndef TACET_SANITIZED
    signal(SIGSEGV, on_fatal_signal);
#endif
    return setrlimit(RLIMIT_DATA, &limit) == 0 || fail_errno(e, "cannot limit memory");
}

static bool role_extract(struct channel *channel, yyjson_val *plan, struct err *e)
{
    const char *tessdata = json_text(plan, "tessdata");
    const struct grant grants[] = {
        { "/usr/share/poppler", ACCESS_READ },    { "/etc/fonts", ACCESS_READ },
        { "/usr/share/fontconfig", ACCESS_READ }, { "/var/cache/fontconfig", ACCESS_READ },
        { "/usr/share/fonts", ACCESS_READ },      { tessdata ? tessdata : "", ACCESS_READ },
    };
    ocr_configure(tessdata, json_text(plan, "languages"));
    SCOPED(node_free) struct node ready = message_new("plan");
    TRY(plain_prepare(e) && limit_memory(json_int(plan, "memory"), e) &&
        confine_worker(grants, COUNT(grants), e) && channel_send(channel, ready, e));
    for (;;) {
        SCOPED(json_free) yyjson_doc *request = NULL;
        TRY(channel_receive(channel, -1, &request, e));
        errno = 0;
        TRY((message_is(request, "open") ? answer_open
             : message_is(request, "page")
                 ? answer_page
                 : answer_scan)(channel, yyjson_doc_get_root(request), e));
    }
}

int main(int argc, char **argv)
{
    worker_answer_version(argc, argv, versions_add);
    worker_main(argc, argv, &(struct role){ "extract", role_extract }, 1);
}
