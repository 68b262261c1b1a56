#include "session/transcript.h"

#include <stdlib.h>
#include <string.h>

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

void blocks_add(struct buf *blocks, const char *role, struct slice text)
{
    struct block block = { .role = role, .kind = "text", .text = text };
    BUF_PUSH(blocks, block);
}

void blocks_write(const struct buf *blocks, struct node messages)
{
    BUF_EACH (blocks, const struct block, block) {
        struct node message = put_object(messages, NULL);
        put_text(message, "role", block->role);
        put_slice(message, "content", block->text);
    }
}

struct buf transcript_blocks(const struct transcript *transcript, struct slice prompt)
{
    struct buf blocks = { 0 };
    if (transcript->system.n)
        blocks_add(&blocks, "system", buf_slice(&transcript->system));
    for (size_t i = 0; i < transcript->count; i++) {
        blocks_add(&blocks, "user", buf_slice(&transcript->turns[i].prompt));
        blocks_add(&blocks, "assistant", buf_slice(&transcript->turns[i].answer));
    }
    blocks_add(&blocks, "user", prompt);
    return blocks;
}

void transcript_add_text(const struct transcript *transcript, size_t first, struct buf *out)
{
    for (size_t i = first; i < transcript->count; i++) {
        for (struct slice rest = buf_slice(&transcript->turns[i].prompt), line;
             take_line(&rest, &line);)
            buf_printf(out, "> %.*s\n", (int)line.n, line.p);
        buf_printf(out, "%s\n\n", buf_text(&transcript->turns[i].answer));
    }
}

void transcript_free(struct transcript *transcript)
{
    transcript_drop_oldest(transcript, transcript->count);
    buf_free(&transcript->system);
    free(transcript->turns);
    *transcript = (struct transcript){ 0 };
}
