#include "proxy/copy.h"

#include <brotli/decode.h>
#include <stdatomic.h>
#include <string.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/err.h"

enum { ALL_COPIES_LIMIT = 1 << 30, STEP = 16 << 10, ZSTD_WINDOW_LOG = 26 };

static _Atomic size_t all_copies;

/* Each is false if the input is damaged or unfinished, and stops once `out` is past the limit. */

static bool inflate_as(int window_bits, struct slice in, struct buf *out)
{
    z_stream z = { .next_in = in.p, .avail_in = (uInt)in.n };
    int result = inflateInit2(&z, window_bits);
    while (result == Z_OK && out->n <= COPY_LIMIT) {
        z.next_out = buf_room(out, z.avail_out = STEP);
        result = inflate(&z, Z_NO_FLUSH);
        buf_grew(out, STEP - z.avail_out);
        if (result == Z_STREAM_END && z.avail_in) /* gzip may have several members. */
            result = inflateReset(&z);
    }
    inflateEnd(&z);
    return result == Z_STREAM_END;
}

static bool decode_zlib(struct slice in, struct buf *out)
{
    enum { EITHER_HEADER = 32 };
    return inflate_as(MAX_WBITS + EITHER_HEADER, in, out) ||
           (!out->n && inflate_as(-MAX_WBITS, in, out));
}

static bool decode_zstd(struct slice in, struct buf *out)
{
    ZSTD_DCtx *state = must_have(ZSTD_createDCtx());
    ZSTD_inBuffer from = { in.p, in.n, 0 };
    size_t result = ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    for (bool more = true; more && !ZSTD_isError(result) && out->n <= COPY_LIMIT;) {
        ZSTD_outBuffer to = { buf_room(out, STEP), STEP, 0 };
        result = ZSTD_decompressStream(state, &to, &from);
        buf_grew(out, to.pos);
        more = from.pos < from.size || (result && to.pos == to.size);
    }
    ZSTD_freeDCtx(state);
    return result == 0;
}

static bool decode_brotli(struct slice in, struct buf *out)
{
    BrotliDecoderState *state = must_have(BrotliDecoderCreateInstance(NULL, NULL, NULL));
    BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
    for (size_t room = 0; !room && out->n <= COPY_LIMIT;) {
        uint8_t *to = buf_room(out, room = STEP);
        result = BrotliDecoderDecompressStream(state, &in.n, &in.p, &room, &to, NULL);
        buf_grew(out, STEP - room);
    }
    BrotliDecoderDestroyInstance(state);
    return result == BROTLI_DECODER_RESULT_SUCCESS;
}

static const struct {
    const char *name;
    bool (*decode)(struct slice in, struct buf *out);
} codings[] = { { "", NULL },
                { "identity", NULL },
                { "gzip", decode_zlib },
                { "x-gzip", decode_zlib },
                { "deflate", decode_zlib },
                { "zstd", decode_zstd },
                { "br", decode_brotli } };

static bool make_room(struct copy *c, uint64_t n)
{
    if (n > COPY_LIMIT - c->bytes.n)
        c->unread = "too_large";
    else if (c->bytes.n + n > c->counted && all_copies + n > ALL_COPIES_LIMIT)
        c->unread = "overloaded";
    TRY(!c->unread);
    buf_room(&c->bytes, n);
    if (c->bytes.capacity > c->counted) {
        all_copies += c->bytes.capacity - c->counted;
        c->counted = c->bytes.capacity;
    }
    return true;
}

void copy_begin(struct copy *c, struct slice coding, uint64_t length)
{
    c->unread = "unknown_coding";
    for (size_t i = 0; i < COUNT(codings); i++)
        if (coding.n == strlen(codings[i].name) &&
            !strncasecmp((const char *)coding.p, codings[i].name, coding.n))
            c->coding = (int)i, c->unread = NULL;
    if (length)
        make_room(c, length);
}

void copy_add(struct copy *c, struct slice bytes)
{
    if (c->bytes.p && bytes.p == c->bytes.p + c->bytes.n)
        buf_grew(&c->bytes, bytes.n);
    else if (make_room(c, bytes.n))
        buf_add(&c->bytes, bytes);
}

void copy_decode(struct copy *c)
{
    struct buf plain = { 0 };
    if (!codings[c->coding].decode || !c->bytes.n)
        return;
    bool whole = codings[c->coding].decode(buf_slice(&c->bytes), &plain);
    if (!c->unread && (!whole || plain.n > COPY_LIMIT))
        c->unread = plain.n > COPY_LIMIT ? "too_large" : "bad_coding";
    buf_free(&c->bytes);
    c->bytes = plain;
    c->coding = 0;
}

void copy_free(struct copy *c)
{
    all_copies -= c->counted;
    c->counted = 0;
    buf_free(&c->bytes);
}
