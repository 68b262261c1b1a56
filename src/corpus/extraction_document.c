#include "corpus/extraction_document.h"

#include <stdlib.h>

#include "base/text.h"

enum { MOST_RANGES = 12 };

static void add_cause(struct buf *out, enum fault cause, const struct extractor_setup *setup)
{
    static const char *const plain[FAULTS] = {
        [FAULT_UNSUPPORTED] = "not text, PDF, DOCX, PNG, JPEG or TIFF",
        [FAULT_ENCODING] = "text in an unknown encoding: save it as UTF-8",
        [FAULT_PASSWORD] = "protected by a password",
        [FAULT_DAMAGED] = "damaged",
        [FAULT_NO_TEXT] = "no text found",
        [FAULT_NEEDS_OCR] = "needs OCR, which is off",
        [FAULT_CRASH] = "the reader crashed",
        [FAULT_ABANDONED] = "given up after other pages failed",
    };
    const struct extraction_limits *limits = &setup->limits;
    if (cause == FAULT_ILLEGIBLE)
        buf_printf(out, "no text found that OCR can read as %s", setup->languages);
    else if (cause == FAULT_PIXELS)
        buf_printf(out, "too large: more than %d megapixels", MOST_MEGAPIXELS);
    else if (cause == FAULT_ZIP_BOMB)
        buf_printf(out, "too large: it unpacks to more than %d times its size", MOST_ZIP_RATIO);
    else if (cause == FAULT_PAGES)
        buf_printf(out, "too large: more than %d pages", MOST_PAGES);
    else if (cause == FAULT_TEXT)
        buf_printf(out, "too large: more than %s of text", size_text((uint64_t)limits->text).text);
    else if (cause == FAULT_MEMORY)
        buf_printf(out, "too large: needs more than %s of memory",
                   size_text((uint64_t)limits->memory).text);
    else if (cause == FAULT_TIME)
        buf_printf(out, "too slow: the limits are %g s for a page and %g s for a file",
                   (double)limits->page_ms / 1000, (double)limits->file_ms / 1000);
    else
        buf_add_text(out, plain[cause]);
}

/* "page 3", "pages 2-4, 9", or nothing. */
static void add_pages(struct buf *out, const struct page_result *results, size_t count,
                      enum fault cause, bool in_part)
{
    SCOPED(buf_free) struct buf list = { 0 };
    size_t ranges = 0, listed = 0, more = 0;
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first;
             end < count && results[end].cause == cause && (results[end].text.n > 0) == in_part;)
            end++;
        if (end == first)
            continue;
        if (ranges++ >= MOST_RANGES) {
            more += end - first;
            continue;
        }
        buf_printf(&list, "%s%zu", listed ? ", " : "", first + 1);
        if (end - first > 1)
            buf_printf(&list, "-%zu", end);
        listed += end - first;
    }
    if (listed)
        buf_printf(out, "%spage%s %s", in_part ? "part of " : "", listed > 1 ? "s" : "",
                   buf_text(&list));
    if (more)
        buf_printf(out, " and %zu more", more);
}

static void describe_unread(struct buf *out, const struct page_result *results, size_t count,
                            const struct extractor_setup *setup)
{
    for (enum fault cause = FAULT_NONE + 1; cause < FAULTS; cause++)
        for (int in_part = 0; in_part < 2; in_part++) {
            SCOPED(buf_free) struct buf pages = { 0 };
            add_pages(&pages, results, count, cause, in_part);
            if (!pages.n)
                continue;
            buf_printf(out, "%s%s (", out->n ? "; " : "Not read: ", buf_text(&pages));
            add_cause(out, cause, setup);
            buf_add_text(out, ")");
        }
    if (out->n)
        buf_add_text(out, ".");
}

void document_assemble(struct document *out, const struct outline *outline,
                       struct page_result *results, const struct extractor_setup *setup)
{
    enum fault cause = outline->cause;
    describe_unread(&out->unread, results, outline->pages, setup);
    out->pages = must_have(calloc(outline->pages + 1, sizeof *out->pages));
    for (size_t i = 0; i < outline->pages; i++) {
        struct page_result *result = &results[i];
        cause = cause ? cause : result->cause;
        out->pdf_pages_seen += outline->pdf;
        out->pdf_pages_ocrd += outline->pdf && result->ocr_ran;
        if (result->text.n)
            out->pages[out->page_count++] = (struct page){ outline->numbered ? (int64_t)i + 1 : 0,
                                                           result->text, result->by_ocr };
        else
            buf_free(&result->text);
    }
    if (out->page_count)
        return;
    SCOPED(buf_free) struct buf why = { 0 };
    add_cause(&why, cause ? cause : FAULT_NO_TEXT, setup);
    fail(&out->problem, "%s", buf_text(&why));
    out->outcome = cause == FAULT_UNSUPPORTED ? DOCUMENT_UNSUPPORTED : DOCUMENT_FAILED;
    buf_free(&out->unread);
}

void document_free(struct document *document)
{
    for (size_t i = 0; i < document->page_count; i++) {
        buf_truncate(&document->pages[i].text, 0);
        buf_free(&document->pages[i].text);
    }
    free(document->pages);
    buf_free(&document->unread);
}
