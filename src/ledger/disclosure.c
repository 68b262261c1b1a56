#include "ledger/disclosure.h"

#include <sodium.h>

#include "base/text.h"

void disclosure_put(struct node out, struct hash recording_key, struct slice text)
{
    SCOPED(buf_free) struct buf encoded = { 0 };
    struct hash key;
    hash_content(recording_key, text, &key);
    put_text(out, "key", hex_of(key).text);
    if (utf8_valid_prefix(text) == text.n) {
        put_slice(out, "text", text);
        return;
    }
    base64_add(&encoded, text);
    put_slice(out, "base64", buf_slice(&encoded));
}

static bool matches(yyjson_val *disclosed, struct slice hash)
{
    SCOPED(buf_free) struct buf decoded = { 0 };
    struct slice text = json_slice(disclosed, "text"), encoded = json_slice(disclosed, "base64");
    struct hash key;
    /* A second text, which nothing checks, must not ride along. */
    TRY(yyjson_obj_size(disclosed) == 2 && hash_from_hex(json_slice(disclosed, "key"), &key));
    if (!json_text(disclosed, "text")) {
        text.p = buf_room(&decoded, encoded.n);
        TRY(encoded.n &&
            sodium_base642bin(decoded.p, encoded.n, (const char *)encoded.p, encoded.n, NULL,
                              &text.n, NULL, sodium_base64_VARIANT_ORIGINAL) == 0);
    }
    return slice_equal(hash, slice_of(hex_of(hash_disclosed(key, text)).text));
}

bool disclosure_check(yyjson_val *disclosure, yyjson_val *snapshot, const struct skeleton *skeleton,
                      yyjson_val *observation, struct err *e)
{
    yyjson_val *blocks = yyjson_obj_get(disclosure, "blocks"), *block;
    yyjson_val *reply = yyjson_obj_get(disclosure, "reply");
    size_t i, n;
    if (yyjson_obj_size(disclosure) != 3U + (reply != NULL) || !yyjson_is_arr(blocks))
        return fail(e, "it lacks a member, or has one too many");
    if (yyjson_arr_size(blocks) != skeleton_count(skeleton))
        return fail(e, "it has %zu blocks, and the call had %zu", yyjson_arr_size(blocks),
                    skeleton_count(skeleton));
    yyjson_arr_foreach (blocks, i, n, block) {
        SCOPED(json_free) yyjson_doc *stored = NULL;
        TRY(json_parse(skeleton_block(skeleton, i), "a block", &stored, e));
        if (!matches(block, json_slice(yyjson_doc_get_root(stored), "hash")))
            return fail(e, "its block %zu is not the one that was recorded", i + 1);
    }
    if (!matches(yyjson_obj_get(disclosure, "request"), json_slice(snapshot, "request_hash")))
        return fail(e, "its request is not the one that was recorded");
    return !reply || matches(reply, json_slice(observation, "reply_hash")) ||
           fail(e, "its reply is not the one that was recorded");
}
