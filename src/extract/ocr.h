/* Reading words in pictures. Tesseract's data is loaded for the first page that needs it. */
#pragma once

#include "extract/format.h"

struct Pix;

enum { OCR_GLANCE_DPI = 72 };

/* Both are borrowed for good. OCR is off when `tessdata` is NULL. */
void ocr_configure(const char *tessdata, const char *languages);
bool ocr_is_on(void);
/* Fails once the data has failed to load. */
MUST bool ocr_is_sound(struct err *e);
/* Whether `grey` shows some 20 letters or more. It needs no data, and takes milliseconds. */
bool ocr_glance(struct Pix *grey);
/* Appends the words of `grey`, which has 8 bits to a pixel, whichever way up they are. The cause is
 * FAULT_NO_TEXT if nothing looks like writing, and FAULT_ILLEGIBLE if much that does is unread. */
enum fault ocr_read(struct Pix *grey, struct reading *out);
