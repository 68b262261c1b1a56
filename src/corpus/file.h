/* One file of a corpus, as one run of bytes that is the same in memory and in the vault.
 * docs/formats-vault.md has the layout. */
#pragma once

#include "corpus/extraction.h"
#include "ledger/hash.h"

struct file_head {
    uint32_t path_bytes, note_bytes, text_bytes, page_count, chunk_count, dimensions;
    uint32_t shown_from; /* where in the path the name starts that citations show */
    uint32_t outcome;    /* as in struct document */
    uint32_t pdf_pages_seen, pdf_pages_ocrd;
    struct hash digest; /* of its bytes, and of the settings that it was read with */
};

/* A stretch of a file's text. */
struct range {
    uint32_t start, length;
};

struct file_page {
    uint32_t number; /* 0 where the format has no pages */
    struct range text;
};

struct chunk {
    uint32_t page_number;
    struct range text, heading; /* the latter is empty unless it lies before `text` */
    uint32_t opens_group;       /* Neighbouring chunks are also scored together. */
    float scale;                /* of its vector */
};

/* A view. Its members point into `bytes`, or wherever the parts of an unpacked file are. */
struct file {
    struct slice bytes;
    struct file_head head;
    const char *path;
    const char *note; /* why it was not read, or which pages were not */
    const uint8_t *text;
    const struct file_page *pages;
    const struct chunk *chunks;
    const int8_t *vectors;
};

/* Copies its parts into `out`, which is sized exactly. */
void file_pack(const struct file *f, struct buf *out);
/* Takes a file from the front of `in`, which must be aligned for uint32_t. */
MUST bool file_take(struct slice *in, struct file *out, struct err *e);
struct slice file_text(const struct file *file, struct range range);
/* Replaces `out` with what is indexed and embedded for a chunk: its heading and its text. */
void file_passage(const struct file *file, const struct chunk *chunk, struct buf *out);
/* Sets `page_number`, to null where the format has no pages. */
void file_put_page_number(struct node object, uint32_t number);
/* Returns the scale that gives the values back. */
float vector_pack(const float *values, size_t count, int8_t *bytes);
