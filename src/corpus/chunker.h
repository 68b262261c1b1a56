/* Cutting a file's text into chunks, at headings, paragraphs and sentences. */
#pragma once

#include "corpus/embedder.h"
#include "corpus/file.h"

/* Appends a struct chunk for each. With its heading, a chunk fits the window of `embedder`, by its
 * own tokenizer. With NULL, tokens are estimated. */
MUST bool chunker_cut(const struct file *file, struct embedder *embedder, int wake,
                      struct buf *chunks, struct err *e);
