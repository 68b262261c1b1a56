/* Corpora as the listings and reports show them. */
#pragma once

#include "corpus/corpus.h"

/* These two set no content, so what they write may be stored in clear. */
void corpus_write_facts(const struct corpus *corpus, struct node row);
void corpus_write_figures(const struct corpus *corpus, struct node report);

/* Appends a row for each file, with its path. */
void corpus_write_files(const struct corpus *corpus, struct node rows);
/* Appends a line for each file that was not read whole, with its path. */
void corpus_add_problems(const struct corpus *corpus, struct buf *out);
/* Appends a row for each stored corpus, or for the one with this id, newest first. One that has
 * been cleaned up has no name. */
MUST bool corpus_list(struct vault *vault, const char *id_or_null, struct node rows, struct err *e);
/* For node_free(). It has `name` and `warnings` for as long as the corpus opens. */
MUST bool corpus_report(const struct config *config, struct vault *vault, const char *name_or_id,
                        struct node *out, struct err *e);
