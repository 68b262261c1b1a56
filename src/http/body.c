#include "base/text.h"
#include "http/exchange.h"
#include "os/machine.h"

enum { FORM_BUFFER = 64 << 10, MOST_PARTS = 100000, TRUSTED_AFTER = 16 << 20 };

static bool check_size(struct exchange *x, size_t bytes, struct err *e)
{
    if (bytes <= x->limit)
        return true;
    x->request.status = MHD_HTTP_CONTENT_TOO_LARGE;
    return fail_setup(e, "the request is larger than the limit of %s", size_text(x->limit).text);
}

/* Indexing text takes four times its size, and the OOM killer would end the keepers too. */
static size_t form_limit(void)
{
    size_t most = (size_t)4 << 30, room = machine_available_memory() / 5;
    return room < most ? room : most;
}

/* The length of each part is all that is noted for now, since the body may still move. */
static enum MHD_Result on_form_data(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *filename, const char *type, const char *encoding,
                                    const char *data, uint64_t offset, size_t size)
{
    (void)kind, (void)type, (void)encoding;
    struct exchange *x = context;
    size_t count = BUF_COUNT(&x->parts, struct part);
    struct part *last = count ? &BUF_ITEMS(&x->parts, struct part)[count - 1] : NULL;
    /* The library may report the start of a part twice, the first time with no bytes. */
    bool goes_on =
        last && (offset || (!last->bytes.n && slice_equal(slice_of(last->name), slice_of(name)) &&
                            slice_equal(slice_of(last->filename), slice_of(filename))));
    if (!goes_on) {
        if (count == MOST_PARTS)
            return MHD_NO;
        struct part part = { text_format("%s", name ? name : ""),
                             .filename = filename ? text_format("%s", filename) : NULL };
        BUF_PUSH(&x->parts, part);
        last = &BUF_ITEMS(&x->parts, struct part)[count];
    }
    last->bytes.n += size;
    buf_add(&x->body, (struct slice){ (const uint8_t *)data, size });
    return MHD_YES;
}

bool body_begin(struct exchange *x, struct MHD_Connection *connection, struct err *e)
{
    const char *length =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const char *type =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_TYPE);
    x->announced = length ? strtoull(length, NULL, 10) : 0;
    x->limit = x->request.route->body == BODY_FORM ? form_limit() : JSON_BODY_LIMIT;
    TRY(check_size(x, x->announced, e));
    if (x->request.route->body != BODY_FORM)
        return true;
    if (type && !strncasecmp(type, MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA,
                             strlen(MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA)))
        x->form = MHD_create_post_processor(connection, FORM_BUFFER, on_form_data, x);
    return x->form || fail_setup(e, "the body must be multipart/form-data");
}

static bool fail_form(struct err *e)
{
    return fail_setup(e, "the form is malformed, or has more than %d parts", MOST_PARTS);
}

bool body_add(struct exchange *x, struct slice bytes, struct err *e)
{
    TRY(check_size(x, x->received += bytes.n, e));
    if (x->body.n > TRUSTED_AFTER && x->announced > x->body.n)
        buf_room(&x->body, x->announced - x->body.n);
    if (x->form)
        return MHD_post_process(x->form, (const char *)bytes.p, bytes.n) == MHD_YES || fail_form(e);
    if (x->request.route->body == BODY_JSON)
        buf_add(&x->body, bytes);
    return true;
}

static bool end_form(struct exchange *x, struct err *e)
{
    bool whole = MHD_destroy_post_processor(x->form) == MHD_YES;
    struct part *parts = BUF_ITEMS(&x->parts, struct part);
    x->form = NULL;
    x->request.parts = parts;
    x->request.part_count = BUF_COUNT(&x->parts, struct part);
    for (size_t i = 0, at = 0; i < x->request.part_count; at += parts[i++].bytes.n)
        parts[i].bytes.p = buf_slice(&x->body).p + at;
    return whole || fail_form(e);
}

bool body_end(struct exchange *x, struct err *e)
{
    if (x->form)
        return end_form(x, e);
    struct slice text = slice_trim(text_without_bom(buf_slice(&x->body)));
    if (!json_parse(text.n ? text : slice_of("{}"), "the body", &x->doc, e))
        return fail_as_setup(e);
    buf_free(&x->body);
    x->request.json = yyjson_doc_get_root(x->doc);
    return yyjson_is_obj(x->request.json) || fail_setup(e, "the body must be a JSON object");
}

void http_forget(struct request *request)
{
    struct exchange *x = (struct exchange *)request;
    if (x->form)
        MHD_destroy_post_processor(x->form);
    x->form = NULL;
    for (size_t i = 0; i < BUF_COUNT(&x->parts, struct part); i++) {
        free(BUF_ITEMS(&x->parts, struct part)[i].name);
        free(BUF_ITEMS(&x->parts, struct part)[i].filename);
    }
    buf_free(&x->parts);
    buf_free(&x->body);
    json_free(&x->doc);
    request->json = NULL;
    request->parts = NULL;
    request->part_count = 0;
}
