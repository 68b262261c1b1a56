/* PNG, JPEG and TIFF. */
#include <leptonica/allheaders.h>
#include <math.h>

#include "extract/format.h"
#include "extract/ocr.h"

/* Smaller pictures are enlarged for OCR, and larger ones reduced. */
enum { SMALL_SIDE = 1400, LARGE_PIXELS = 36 * 1000 * 1000 };

static struct slice file;
static bool is_tiff;

static enum fault open_image(struct slice bytes, size_t *pages)
{
    file = bytes;
    is_tiff = bytes.p[0] == 'I' || bytes.p[0] == 'M';
    int count = !is_tiff;
    FILE *stream = is_tiff ? fmemopen((void *)bytes.p, bytes.n, "rb") : NULL;
    if (stream) {
        tiffGetCount(stream, &count);
        fclose(stream);
    }
    *pages = (size_t)count;
    return count && bytes.n >= 12 ? FAULT_NONE : FAULT_DAMAGED;
}

static void replace(PIX **picture, PIX *by)
{
    pixDestroy(picture);
    *picture = by;
}

static PIX *fit_for_ocr(PIX *picture)
{
    /* A fax has half as many rows to the inch as columns. */
    int across = pixGetXRes(picture), down = pixGetYRes(picture);
    float stretch =
        down > 0 && across > down && across / 3 < down ? (float)across / (float)down : 1;
    if (pixGetColormap(picture))
        replace(&picture, pixRemoveColormap(picture, REMOVE_CMAP_BASED_ON_SRC));
    replace(&picture, pixRemoveAlpha(picture));
    replace(&picture, pixConvertTo8(picture, 0));
    if (!picture)
        return NULL;
    float width = (float)pixGetWidth(picture), height = (float)pixGetHeight(picture);
    float scale =
        fmaxf(width, height) < SMALL_SIDE ? 2 : fminf(1, sqrtf(LARGE_PIXELS / (width * height)));
    replace(&picture, pixScale(picture, scale, scale * stretch));
    pixSetResolution(picture, 0, 0); /* Cameras make one up, so let Tesseract judge it. */
    return picture;
}

static enum fault read_image(size_t index, struct reading *out)
{
    if (!ocr_is_on())
        return FAULT_NEEDS_OCR;
    int width = 0, height = 0, bits, samples;
    if (is_tiff ? readHeaderMemTiff(file.p, file.n, (int)index, &width, &height, &bits, &samples,
                                    NULL, NULL, NULL)
                : pixReadHeaderMem(file.p, file.n, NULL, &width, &height, NULL, NULL, NULL))
        return FAULT_DAMAGED;
    if ((int64_t)width * height > MOST_MEGAPIXELS * 1000000LL)
        return FAULT_PIXELS;
    PIX *picture =
        is_tiff ? pixReadMemTiff(file.p, file.n, (int)index) : pixReadMem(file.p, file.n);
    if (!picture || !(picture = fit_for_ocr(picture)))
        return FAULT_DAMAGED;
    enum fault cause = ocr_read(picture, out);
    pixDestroy(&picture);
    return cause;
}

const struct format image_format = { true, open_image, read_image, NULL };
