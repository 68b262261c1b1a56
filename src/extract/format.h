/* The kinds of document. One is open at a time. */
#pragma once

#include "base/bytes.h"
#include "corpus/extraction_protocol.h"

struct reading {
    struct buf text; /* UTF-8, not yet tidied */
    size_t room;     /* a reader may give up once it has more text than this */
    bool ocr_ran, by_ocr;
};

struct format {
    bool numbered; /* otherwise it is read as one page */
    /* `bytes` is borrowed until close(), which is called after a failure too. */
    enum fault (*open)(struct slice bytes, size_t *pages);
    /* With a cause, the text is the part that could be read. */
    enum fault (*read)(size_t index, struct reading *out);
    void (*close)(void); /* may be NULL */
};

extern const struct format plain_format, docx_format, pdf_format, image_format;

/* Loads the character sets, which cannot be done once confined. */
MUST bool plain_prepare(struct err *e);
/* Judges by the first bytes. */
bool plain_is_text(struct slice bytes);
