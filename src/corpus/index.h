/* The inverted index of a corpus's chunks, and BM25 over it. Chunks are numbered through all files.
 */
#pragma once

#include "corpus/file.h"
#include "corpus/terms.h"

enum { MOST_CHUNKS = 1 << 24 };

/* A view of what index_write() wrote. */
struct index {
    size_t chunk_count, group_count, term_count;
    uint64_t words;           /* in all chunks */
    const uint64_t *terms;    /* in order */
    const uint64_t *starts;   /* of each term's postings, and their end */
    const uint32_t *postings; /* a chunk's number, and in the low byte how often it has the term */
    const uint32_t *chunk_words, *group_of, *group_words;
};

/* An index that has been sized, and not yet written. Starts as { 0 }. */
struct index_plan {
    const struct file *files;
    size_t file_count;
    size_t bytes; /* set by index_measure() */
    struct tally_of_term *table;
    size_t slots;
    struct index_head {
        uint64_t terms_version, chunks, groups, terms, postings, words;
    } head;
};

/* Two passes, so that the index is written once, in place. */
void index_measure(struct index_plan *plan);
void index_write(struct index_plan *plan, struct buf *out);
void index_plan_free(struct index_plan *plan);
/* False if `bytes` is not an index of this many chunks, or is of other terms than today's. */
bool index_open(struct slice bytes, size_t chunk_count, struct index *out);

struct matches {
    float *score;   /* for each chunk; 0 where nothing matches */
    float *covered; /* for each chunk, the share of the query's rarity that it has */
};

void index_match(const struct index *index, const struct word *query, size_t count,
                 struct matches *out);
void matches_free(struct matches *matches);
