/* The weaker cleanups that other programs rely on. Only validation asks for them, with canaries. */
#include "engine/chat.h"
#include "os/wiping_heap.h"

enum { CHURN_BYTES = 64 << 20, LARGEST_CHURNED = 1 << 20 };

static void free_everything(struct chat *chat)
{
    json_free(&chat->request);
    tokens_free(&chat->prompt);
    stream_free(&chat->stream);
    generator_close(&chat->generator);
    llama_free(chat->loaded.context);
    chat->loaded.context = NULL;
}

static void churn(void)
{
    void **latest = NULL;
    for (size_t total = 0, size = 0; total < CHURN_BYTES; total += size) {
        size = sizeof latest + randombytes_uniform(LARGEST_CHURNED >> randombytes_uniform(16));
        void **block = memset(must_have(malloc(size)), 0x5a, size);
        *block = latest;
        latest = block;
    }
    for (void **earlier; latest; latest = earlier) {
        earlier = *latest;
        free(latest);
    }
}

/* "plain_heap" comes before the canary: from then until its stage has been applied, free() zeroes
 * nothing, as in any other program. */
bool chat_try_stage(struct chat *chat, yyjson_val *request, struct node reply, struct err *e)
{
    (void)reply;
    struct slice name = json_slice(request, "name");
    bool restarts = slice_equal(name, slice_of("restart_and_churn"));
    if (restarts || slice_equal(name, slice_of("free_only")))
        free_everything(chat);
    bool applied = !restarts || chat_open_context(chat, e);
    if (restarts)
        churn();
    if (slice_equal(name, slice_of("kv_clear"))) {
        llama_memory_clear(llama_get_memory(chat->loaded.context), true);
        tokens_free(&chat->generator.cached);
    }
    wiping_heap_pause(slice_equal(name, slice_of("plain_heap")));
    return applied;
}
