/* What the controller and tacet-extract agree on.
 *
 * plan  {memory, canary, tessdata, languages}; the last two only for OCR
 * scan  as in os/evidence.h
 * open  {size, upload, suffix}, then the bytes or a descriptor -> {cause, pages, numbered, pdf}
 * page  {index, room}                         -> {cause, ocr_ran, by_ocr, size}, then the text
 *
 * A worker gives a cause by its number, so that it cannot put content into a message. */
#pragma once

enum fault {
    FAULT_NONE,
    FAULT_UNSUPPORTED,
    FAULT_ENCODING,
    FAULT_PASSWORD,
    FAULT_DAMAGED,
    FAULT_NO_TEXT,
    FAULT_NEEDS_OCR,
    FAULT_ILLEGIBLE,
    FAULT_ZIP_BOMB,
    FAULT_PIXELS,
    FAULT_PAGES,
    FAULT_TEXT,
    FAULT_MEMORY,
    FAULT_TIME,
    FAULT_CRASH,
    FAULT_ABANDONED,
    FAULTS
};

enum {
    MOST_PAGES = 100000,
    MOST_MEGAPIXELS = 200,
    /* The XML of a DOCX may be this many times the size of the file, and this much more. */
    MOST_ZIP_RATIO = 200,
    UNPACKED_FREELY = 16 << 20,
    EXIT_OUT_OF_MEMORY = 12, /* the worker's exit status */
};
