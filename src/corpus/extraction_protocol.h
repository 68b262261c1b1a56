/* What the controller and tacet-extract agree on.
 *
 * plan  {memory, canary, tessdata, languages}; the last two only for OCR
 * scan  as in os/evidence.h
 * open  {size, upload, suffix}, then the bytes or a descriptor -> {cause, pages, numbered, pdf}
 * page  {index, room}                         -> {cause, ocr_ran, by_ocr, size}, then the text
 *
 * A worker gives a cause by its number, so that it cannot put content into a message. */
#pragma once

enum cause {
    CAUSE_NONE,
    CAUSE_UNSUPPORTED,
    CAUSE_ENCODING,
    CAUSE_PASSWORD,
    CAUSE_DAMAGED,
    CAUSE_NO_TEXT,
    CAUSE_NEEDS_OCR,
    CAUSE_ILLEGIBLE,
    CAUSE_ZIP_BOMB,
    CAUSE_PIXELS,
    CAUSE_PAGES,
    CAUSE_TEXT,
    CAUSE_MEMORY,
    CAUSE_TIME,
    CAUSE_CRASH,
    CAUSE_ABANDONED,
    CAUSES
};

enum {
    MOST_PAGES = 100000,
    MOST_MEGAPIXELS = 200,
    EXIT_OUT_OF_MEMORY = 12, /* the worker's exit status */
};
