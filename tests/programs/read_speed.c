/* Prints how many bytes a second all cores together can read from memory: the best of several
 * passes over a buffer far larger than the caches, with the widest loads that the processor has. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/stamp.h"
#include "os/machine.h"

enum { SIZE = 1 << 30, STREAMS = 4, PASSES = 8, MOST_THREADS = 256 };

typedef uint64_t line __attribute__((vector_size(64)));

struct share {
    pthread_t thread;
    const line *start;
    size_t lines;
    uint64_t sum;
};

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void *
read_share(void *argument)
{
    struct share *share = argument;
    size_t n = share->lines / STREAMS;
    line sum = { 0 };
    for (const line *p = share->start; p < share->start + n; p++)
        sum ^= (p[0] ^ p[n]) ^ (p[2 * n] ^ p[3 * n]);
    for (size_t i = 0; i < 8; i++)
        share->sum ^= sum[i];
    return NULL;
}

int main(void)
{
    static struct share shares[MOST_THREADS];
    size_t threads =
        (size_t)machine_cores() < MOST_THREADS ? (size_t)machine_cores() : MOST_THREADS;
    line *memory = must_have(aligned_alloc(2 << 20, SIZE));
    madvise(memory, SIZE, MADV_HUGEPAGE);
    memset(memory, 1, SIZE);
    int64_t best = INT64_MAX;
    for (int pass = 0; pass < PASSES; pass++) {
        int64_t started = monotonic_us();
        for (size_t i = 0; i < threads; i++) {
            shares[i].lines = SIZE / sizeof(line) / threads;
            shares[i].start = memory + i * shares[i].lines;
            pthread_create(&shares[i].thread, NULL, read_share, &shares[i]);
        }
        for (size_t i = 0; i < threads; i++)
            pthread_join(shares[i].thread, NULL);
        int64_t took = monotonic_us() - started;
        best = took < best ? took : best;
    }
    printf("%.0f\n", SIZE * 1e6 / (double)best);
    free(memory);
    return 0;
}
