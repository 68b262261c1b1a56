/* Credentials inside ordinary text. Once one is known it is masked wherever it turns up. */
#pragma once

#include <pthread.h>

#include "base/bytes.h"

/* Starts as { 0 }. */
struct secrets {
    pthread_mutex_t lock;
    struct buf list;
    size_t sorted;
    uint8_t starts[1 << 13]; /* a bit for each hash of a first four bytes */
};

/* `path` is NULL for a text that is no file. Threads may call this at once. */
void secrets_learn(struct secrets *secrets, const char *path, struct slice text);
/* Appends `text` with a placeholder for each known value, and says whether there was one. */
bool secrets_mask(struct secrets *secrets, struct slice text, struct buf *out);
bool secrets_placeholder_is_in(struct slice text);
void secrets_free(struct secrets *secrets);
