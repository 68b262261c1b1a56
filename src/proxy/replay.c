#include "proxy/replay.h"

#include "ledger/disclosure.h"
#include "proxy/pieces.h"

static bool check_blocks(struct replay *r, yyjson_val *call, struct err *e)
{
    SCOPED(profile_free) struct profile profile = { 0 };
    if (json_text(call, "unread"))
        return true;
    if (prompt_read(&r->prompt, &(struct endpoint){ 0 }, buf_slice(&r->request)) &&
        profile_make(&profile, r->object.keys.content, NULL, &r->prompt.context, e) &&
        yyjson_mut_equals_str(yyjson_mut_obj_get(profile.record.value, "content_hash"),
                              json_text(call, "content_hash")))
        return true;
    return fail(e, "the stored request does not have the blocks that the ledger names");
}

bool replay_request(struct replay *r, struct vault *vault, yyjson_val *call, struct err *e)
{
    const char *recording = json_text(call, "recording"), *hash = json_text(call, "request_hash");
    if (!recording || !hash || strchr(recording, '/'))
        return fail(e, "the content of that call was not stored; only 'tacet proxy "
                       "--store-content' keeps any");
    if (!object_open(vault, recording, &r->object, e))
        return fail_within(e, "the call's recording");
    return pieces_read(&r->object, hash, &r->request, e) && check_blocks(r, call, e);
}

bool replay_reply(struct replay *r, yyjson_val *call, struct err *e)
{
    const char *hash = json_text(call, "reply_hash");
    return hash ? pieces_read(&r->object, hash, &r->reply, e) : fail(e, "that call has no reply");
}

void replay_disclose(const struct replay *r, yyjson_val *call, struct node disclosures)
{
    const struct hash *key = &r->object.keys.content;
    const struct context *context = &r->prompt.context;
    struct node out = put_object(disclosures, NULL);
    put_int(out, "snapshot_seq", json_int(call, "seq"));
    struct node blocks = put_array(out, "blocks");
    for (size_t i = 0; i < context->count; i++)
        disclosure_put(put_object(blocks, NULL), *key, context->blocks[i].text);
    disclosure_put(put_object(out, "request"), *key, buf_slice(&r->request));
    if (json_text(call, "reply_hash"))
        disclosure_put(put_object(out, "reply"), *key, buf_slice(&r->reply));
}

void replay_free(struct replay *r)
{
    prompt_free(&r->prompt);
    buf_free(&r->request);
    buf_free(&r->reply);
    object_close(&r->object);
}
