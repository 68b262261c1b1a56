/* From what the workers found in a file to what the caller is told. */
#pragma once

#include "corpus/extraction_worker.h"

/* Takes the texts of `results`, which has one for each page of the outline. */
void document_assemble(struct document *out, const struct outline *outline,
                       struct page_result *results, const struct extractor_setup *setup);
/* Wipes it too. */
void document_free(struct document *document);
