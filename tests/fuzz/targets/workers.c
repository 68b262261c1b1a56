/* What a worker says to the controller. One that a document or a model has taken over has the
 * channel's keys, so each part arrives as a well-sealed frame. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "corpus/embedder.h"
#include "corpus/extraction_document.h"
#include "fuzz.h"
#include "os/recipe.h"
#include "session/engine.h"

enum { ROOM = 8 << 10, MOST_ASKED = 8 };

/* It has said all that it has to say, and counts as reaped, so that nothing is ever signalled. */
static struct worker worker_that_said(const struct input *in, struct channel *far, struct err *e)
{
    int ends[2];
    HOLDS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    *far = (struct channel){ .fd = ends[1] };
    for (size_t i = 0; i < in->count; i++)
        ATTEMPT(channel_send_bytes(far, in->part[i], e));
    shutdown(far->fd, SHUT_WR);
    return (struct worker){ .program = "the worker",
                            .pid = getpid(),
                            .ended = true,
                            .pidfd = -1,
                            .tether = open("/dev/null", O_RDONLY | O_CLOEXEC),
                            .channel.fd = ends[0],
                            .guard = { .space = { -1, -1, -1, 0 }, .keeper_maps = { -1, -1 } } };
}

/* Bytes from someone who lacks the keys. */
static void unsealed(const struct input *in, struct err *e)
{
    SCOPED(channel_close) struct channel near = { .fd = -1 };
    SCOPED(json_free) yyjson_doc *message = NULL;
    int ends[2];
    HOLDS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    SCOPED(fd_close) int far = ends[1];
    ATTEMPT(fd_write(far, in->part[0], "it", e));
    shutdown(far, SHUT_WR);
    HOLDS(!channel_open(&near, ends[0], true, e) || !channel_receive(&near, -1, &message, e));
}

static bool on_text(void *context, bool is_reasoning, struct slice text, struct err *e)
{
    (void)context, (void)is_reasoning, (void)e;
    HOLDS(utf8_valid_prefix(text) == text.n);
    return text.n < 100;
}

static void chat(const struct input *in, struct err *e)
{
    SCOPED(channel_close) struct channel far = { .fd = -1 };
    SCOPED(engine_release) struct engine engine = { .worker = worker_that_said(in, &far, e) };
    SCOPED(node_free) struct node prepare = message_new("prepare"), go = message_new("generate");
    struct call call = { 0 }, totals = { 0 };
    struct marker tokens;
    if (!engine_await(&engine, -1, e) || !engine_configure(&engine, &(struct settings){ 0 }, e))
        return;
    while (engine_prepare(&engine, prepare, &call, &tokens, e) &&
           engine_generate(&engine, go, &(struct listener){ .text = on_text }, -1, &call, e)) {
        HOLDS(call.finish_reason >= 0 && call.finish_reason <= FINISH_CANCELLED);
        calls_add(&totals, &call);
    }
}

static void embed(const struct input *in, struct err *e)
{
    const struct slice texts[] = { slice_of("one passage"), slice_of("another") };
    SCOPED(channel_close) struct channel far = { .fd = -1 };
    SCOPED(embedding_free) struct embedding made = { 0 };
    struct embedder embedder = { .engine.worker = worker_that_said(in, &far, e) };
    uint32_t tokens[COUNT(texts)];
    if (embedder_await(&embedder, -1, e) &&
        embedder_count(&embedder, texts, COUNT(texts), tokens, e) &&
        embedder_embed(&embedder, "passage", texts, COUNT(texts), &made, e))
        HOLDS(made.vectors.n == COUNT(texts) * embedder.dimensions * sizeof(float));
    engine_release(&embedder.engine);
}

static void extract(const struct input *in, struct err *e)
{
    const struct extractor_setup setup = { .languages = "eng", .stop = -1 };
    const struct source source = { .name = "a.pdf", .bytes = slice_of("%PDF") };
    SCOPED(channel_close) struct channel far = { .fd = -1 };
    SCOPED(document_free) struct document document = { 0 };
    struct extractor x = { &setup, .worker = worker_that_said(in, &far, e) };
    struct page_result pages[MOST_ASKED] = { 0 };
    struct outline outline;
    if (extractor_open(&x, &source, -1, source.bytes.n, &outline, e)) {
        HOLDS(outline.pages <= MOST_PAGES);
        outline.pages = outline.pages < MOST_ASKED ? outline.pages : MOST_ASKED;
        for (size_t i = 0; i < outline.pages && x.worker.pid; i++) {
            ATTEMPT(extractor_page(&x, i, ROOM, &pages[i], e));
            HOLDS(pages[i].text.n <= ROOM && pages[i].cause < FAULTS);
        }
        document_assemble(&document, &outline, pages, &setup);
    }
    worker_release(&x.worker);
}

/* No claim makes the control hold: the controller must see the marker for itself. */
static void scan(const struct input *in, struct err *e)
{
    SCOPED(channel_close) struct channel far = { .fd = -1 };
    SCOPED(worker_release) struct worker worker = worker_that_said(in, &far, e);
    SCOPED(json_free) yyjson_doc *reply = NULL;
    struct markers markers = { .count = 2 };
    struct evidence evidence = { 0 };
    marker_set(markers.list, slice_of("a canary that is long enough"));
    ATTEMPT(evidence_before(&worker, &markers, &evidence, &reply, e));
    HOLDS(!evidence.control_holds);
}

static void recipe(const struct input *in, struct err *e)
{
    SCOPED(channel_close) struct channel far = { .fd = -1 };
    SCOPED(worker_release) struct worker worker = worker_that_said(in, &far, e);
    SCOPED(json_free) yyjson_doc *reply = NULL;
    SCOPED(buf_free) struct buf output = { 0 };
    struct recipe_result result = { 0 };
    if (channel_receive(&worker.channel, -1, &reply, e) &&
        schema_read(recipe_result_fields, yyjson_doc_get_root(reply), &result, e) &&
        channel_receive_bytes(&worker.channel, (size_t)result.output_bytes, &output, e))
        HOLDS(output.n == (size_t)result.output_bytes);
}

fuzz_case *const fuzz_cases[] = { unsealed, chat, embed, extract, scan, recipe, NULL };
