/* One tacet-extract, as the controller drives it. */
#pragma once

#include "corpus/extraction.h"
#include "corpus/extraction_protocol.h"
#include "os/evidence.h"

/* The same for all the workers of a run. */
struct extractor_setup {
    struct extraction_limits limits;
    size_t largest_upload;
    char *tessdata; /* NULL without OCR */
    const char *languages;
    int stop; /* readable once the run is to end */
};

struct extractor {
    const struct extractor_setup *setup;
    struct worker worker; /* its pid is 0 while none runs */
    bool control_holds;
    struct wipes evidence; /* of those that have ended */
};

struct outline {
    enum fault cause;
    size_t pages;
    bool numbered, pdf;
};

struct page_result {
    enum fault cause; /* why some or all of it is unread */
    struct buf text;
    bool ocr_ran, by_ocr;
};

/* The folder that holds the data of all `languages`, for the caller to free. */
MUST bool extractor_find_languages(const char *languages, char **folder, struct err *e);
/* These two fail only when the whole run must end. When a worker dies or hangs, that is the cause
 * in `out`, and the worker is gone: extractor_open() starts another. `fd` is -1 for an upload. */
MUST bool extractor_open(struct extractor *x, const struct source *source, int fd, size_t size,
                         struct outline *out, struct err *e);
/* `room` is the most text to accept. */
MUST bool extractor_page(struct extractor *x, size_t index, size_t room, struct page_result *out,
                         struct err *e);
/* Wipes the worker, if one runs, and reads it back. */
void extractor_end(struct extractor *x);
