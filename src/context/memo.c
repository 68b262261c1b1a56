#include "context/memo.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

/* Outside these sizes BLAKE3 is as quick as looking a text up. */
enum { LEAST_TEXT = 384, MOST_TEXT = 16 << 10, SETS = 2048, WAYS = 4 };

/* A text is known by its Poly1305 tag, which two texts share with a chance below 2^-90 while the
 * key and the tags stay secret. A tag would give away some of its text, so only its hash is kept.
 */
struct memo {
    pthread_mutex_t lock;
    uint8_t tag_key[crypto_onetimeauth_KEYBYTES];
    struct remembered {
        uint64_t name[2];
        struct hash hash;
    } sets[SETS][WAYS]; /* the newest first */
};

struct memo *memo_new(void)
{
    struct memo *memo = must_have(calloc(1, sizeof *memo));
    pthread_mutex_init(&memo->lock, NULL);
    randombytes_buf(memo->tag_key, sizeof memo->tag_key);
    return memo;
}

struct hash memo_hash(struct memo *memo, struct hash key, struct slice text)
{
    uint8_t tag[crypto_onetimeauth_BYTES];
    struct remembered entry;
    bool found = false;
    if (!memo || text.n < LEAST_TEXT || text.n > MOST_TEXT)
        return hash_content(key, text, NULL);
    crypto_onetimeauth(tag, text.p, text.n, memo->tag_key);
    memcpy(entry.name, hash_keyed(key, (struct slice){ tag, sizeof tag }).bytes, sizeof entry.name);
    explicit_bzero(tag, sizeof tag);
    struct remembered *set = memo->sets[entry.name[0] % SETS];
    pthread_mutex_lock(&memo->lock);
    for (size_t i = 0; i < WAYS && !found; i++)
        if ((found = !memcmp(set[i].name, entry.name, sizeof entry.name)))
            entry.hash = set[i].hash;
    pthread_mutex_unlock(&memo->lock);
    if (found)
        return entry.hash;
    entry.hash = hash_content(key, text, NULL);
    pthread_mutex_lock(&memo->lock);
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set[0] = entry;
    pthread_mutex_unlock(&memo->lock);
    return entry.hash;
}

void memo_free(struct memo *memo)
{
    free(memo);
}
