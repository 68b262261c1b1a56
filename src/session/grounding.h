/* Answering from a corpus: what is retrieved for a turn, how the model is shown it, and the
 * sources. */
#pragma once

#include "corpus/search.h"

/* Starts as { 0 }, which is a session without a corpus. */
struct grounding {
    struct corpus corpus;
    size_t top_k;
    struct hits hits;      /* that the model is shown in the latest turn */
    int64_t turns, chunks; /* over the turns that had any */
};

bool grounding_is_on(const struct grounding *g);
/* `earlier` is the prompt before this one, which a follow-up question leans on. */
MUST bool grounding_retrieve(struct grounding *g, struct slice prompt, struct slice earlier,
                             int wake, struct err *e);
/* Replaces `out` with the message that the model sees for `prompt`. */
void grounding_compose(const struct grounding *g, struct slice prompt, struct buf *out);
/* Appends the lines that go under an answer. */
void grounding_add_sources(const struct grounding *g, struct buf *out);
/* Sets `sources` and `source_notes`. */
void grounding_write_sources(const struct grounding *g, struct node out);
