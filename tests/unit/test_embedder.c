/* The controller's guards against an embedder that lies, which the real engine never does. */
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "corpus/embedder.h"
#include "unit.h"

enum { WIDTH = 256, TEXTS = 2, VALUES = WIDTH * TEXTS };

/* What the stand-in for the engine says, and how the controller must take it. */
struct script {
    int64_t dimensions, passage_tokens;
    size_t counts, values;
    float last_value;
    const char *refusal;
    int fd;
};

static void *act(void *context)
{
    const struct script *script = context;
    SCOPED(channel_close) struct channel channel = { .fd = -1 };
    SCOPED(node_free) struct node ready = message_new("ready"), reply = message_new("embed");
    SCOPED(json_free) yyjson_doc *request = NULL;
    float values[VALUES] = { [VALUES - 1] = script->last_value };
    struct slice bytes = { (const uint8_t *)values, script->values * sizeof *values };
    struct node counts = put_array(reply, "tokens");
    struct err e;
    put_int(ready, "dimensions", script->dimensions);
    put_int(ready, "passage_tokens", script->passage_tokens);
    put_int(ready, "threads", 1);
    for (size_t i = 0; i < script->counts; i++)
        put_int(counts, NULL, 1);
    (void)!(channel_open(&channel, script->fd, false, &e) && channel_send(&channel, ready, &e) &&
            channel_receive(&channel, -1, &request, &e) && channel_send(&channel, reply, &e) &&
            channel_send_bytes(&channel, bytes, &e));
    return NULL;
}

static void play(struct script script)
{
    const struct slice texts[TEXTS] = { slice_of("one"), slice_of("two") };
    SCOPED(embedding_free) struct embedding made = { 0 };
    struct embedder embedder = { 0 };
    struct err e = { 0 };
    pthread_t thread;
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    script.fd = fds[1];
    assert_int_equal(pthread_create(&thread, NULL, act, &script), 0);
    bool embedded = channel_open(&embedder.engine.worker.channel, fds[0], true, &e) &&
                    embedder_await(&embedder, -1, &e) &&
                    embedder_embed(&embedder, "passage", texts, TEXTS, &made, &e);
    channel_close(&embedder.engine.worker.channel);
    json_free(&embedder.engine.description);
    pthread_join(thread, NULL);
    assert_int_equal(embedded, !script.refusal);
    if (script.refusal && !strstr(e.text, script.refusal))
        assert_string_equal(e.text, script.refusal);
}

static void a_sound_reply_passes(void **state)
{
    (void)state;
    play((struct script){ WIDTH, 16, TEXTS, VALUES, .last_value = 1 });
}

static void sizes_that_cannot_be_used(void **state)
{
    (void)state;
    play((struct script){ 0, 16, .refusal = "a size that cannot be used" });
    play((struct script){ 16385, 16, .refusal = "a size that cannot be used" });
    play((struct script){ WIDTH, 15, .refusal = "a size that cannot be used" });
}

static void too_few_vectors_or_dimensions(void **state)
{
    (void)state;
    play((struct script){ WIDTH, 16, TEXTS - 1, WIDTH, .refusal = "sent a bad reply" });
    play((struct script){ WIDTH, 16, TEXTS, WIDTH, .refusal = "shorter than announced" });
    play((struct script){ 2L * WIDTH, 16, TEXTS, VALUES, .refusal = "shorter than announced" });
}

static void values_that_no_unit_vector_has(void **state)
{
    (void)state;
    const float values[] = { NAN, -INFINITY, 1.1F };
    for (size_t i = 0; i < COUNT(values); i++)
        play((struct script){ WIDTH, 16, TEXTS, VALUES, values[i], .refusal = "a bad vector" });
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_sound_reply_passes),
                                        cmocka_unit_test(sizes_that_cannot_be_used),
                                        cmocka_unit_test(too_few_vectors_or_dimensions),
                                        cmocka_unit_test(values_that_no_unit_vector_has) };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
