/* Hybrid retrieval: the words and the meaning of a query, scored together. */
#pragma once

#include "corpus/corpus.h"

enum { USUAL_TOP_K = 6, MOST_TOP_K = 1000 };

/* It points into the corpus, so it lasts until that is refreshed. */
struct hit {
    const struct file *file;
    const struct chunk *chunk;
    float score;
    bool is_relevant; /* and not merely the nearest there is */
};

/* Starts as { 0 }. */
struct hits {
    struct hit *list; /* the best first */
    size_t count, relevant;
    size_t telling_words; /* of the query: those that are not common ones */
    bool words_only;      /* there is no embedding model */
};

/* Replaces `out`. The query is words: nothing in it is an operator. */
MUST bool corpus_search(struct corpus *corpus, struct slice query, size_t top_k, int wake,
                        struct hits *out, struct err *e);
void hits_free(struct hits *hits);
/* Appends "folder/file.pdf, page 3". */
void hit_add_source(const struct hit *hit, struct buf *out);
/* Appends an object for each hit to an array. */
void hits_write(const struct hits *hits, struct node results);
/* Appends a sentence for each thing that limits a search of this corpus, with a line feed. */
void corpus_add_caveats(const struct corpus *corpus, struct buf *out);
