/* A GGUF file, which is hostile input: everything but model_file_parts() is for a confined worker.
 */
#pragma once

#include <gguf.h>

#include "base/bytes.h"

/* `path`, or all the files of a split model that it is part of, each with a NUL after it. */
struct buf model_file_parts(const char *path);
/* The quick part of model_file_check(): that it is a file, and starts like a GGUF one. */
MUST bool model_file_check_kind(const char *path, struct err *e);
/* Reads the header of each part and checks that its tensors are there. A failure says whether the
 * file is missing, of another kind, cut short or damaged. `*header`, for gguf_free(), is the first
 * part's. */
MUST bool model_file_check(const char *path, struct gguf_context **header, struct err *e);
/* A whole number that the header holds for its architecture, such as "block_count", or 0. */
uint32_t model_file_number(const struct gguf_context *header, const char *name);
/* A text of the header, or NULL. */
const char *model_file_text(const struct gguf_context *header, const char *key);
/* The size of all its parts together. */
uint64_t model_file_size(const char *path);
