/* Turning text into the terms that are indexed and searched for, in any script. */
#pragma once

#include "base/bytes.h"

/* Stored with an index, which is made again if it differs. Raise it when any term would change. */
enum { TERMS_VERSION = 2, MOST_TERMS = 12 };

/* A word gives its stem, and looser forms that stand in for a stemmer in other languages. Where
 * there are no spaces, a character gives itself and the pair that it ends. */
struct word {
    uint64_t terms[MOST_TERMS]; /* hashes; never 0 */
    uint8_t count;
    bool is_common; /* as "the" is: it says nothing of the subject */
};

struct analyzer *analyzer_new(void);
/* Wipes what it remembers of the text. Suits SCOPED. */
void analyzer_free(struct analyzer **analyzer);
/* Appends a struct word for each word. */
void analyzer_read(struct analyzer *analyzer, struct slice text, struct buf *words);
