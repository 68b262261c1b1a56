#include "session/transcript.h"

void transcript_add(struct transcript *transcript, struct slice prompt, struct slice answer)
{
    transcript->turns =
        must_have(realloc(transcript->turns, (transcript->count + 1) * sizeof(struct turn)));
    struct turn *turn = &transcript->turns[transcript->count++];
    *turn = (struct turn){ 0 };
    buf_add(&turn->prompt, prompt);
    buf_add(&turn->answer, answer);
}

void transcript_drop_oldest(struct transcript *transcript, size_t count)
{
    count = count < transcript->count ? count : transcript->count;
    for (size_t i = 0; i < count; i++) {
        buf_free(&transcript->turns[i].prompt);
        buf_free(&transcript->turns[i].answer);
    }
    transcript->count -= count;
    if (count)
        memmove(transcript->turns, transcript->turns + count,
                transcript->count * sizeof(struct turn));
}

static void add_message(struct node messages, const char *role, struct slice text)
{
    struct node message = put_object(messages, NULL);
    put_text(message, "role", role);
    put_slice(message, "content", text);
}

void transcript_write(const struct transcript *transcript, struct slice prompt,
                      struct node messages)
{
    if (transcript->system.n)
        add_message(messages, "system", buf_slice(&transcript->system));
    for (size_t i = 0; i < transcript->count; i++) {
        add_message(messages, "user", buf_slice(&transcript->turns[i].prompt));
        add_message(messages, "assistant", buf_slice(&transcript->turns[i].answer));
    }
    add_message(messages, "user", prompt);
}

void transcript_free(struct transcript *transcript)
{
    transcript_drop_oldest(transcript, transcript->count);
    buf_free(&transcript->system);
    free(transcript->turns);
    *transcript = (struct transcript){ 0 };
}
