#include "extract/ocr.h"

#include <leptonica/allheaders.h>
#include <math.h>
#include <tesseract/capi.h>

#include "extract/prose.h"

enum {
    /* Tesseract's confidence in a line, of 100. */
    LEGIBLE = 50,
    SURE = 75,
    SAMPLE_PIXELS = 900,
    LEAST_BANDS = 20,
    STEEPEST_SKEW = 20, /* degrees */
    LEAST_UNREAD = 40,  /* bytes; specks and pictures give a few */
};

/* Present when Tesseract was built with OpenMP. */
__attribute__((weak)) void omp_set_max_active_levels(int levels);

static const char *data_folder, *language_list;
static TessBaseAPI *api;
static bool broken;

struct attempt {
    struct buf text;
    size_t seen, sure, dropped; /* bytes */
    float merit;                /* to compare attempts by */
    int longest, x, y;          /* the longest line, and its middle */
};

void ocr_configure(const char *tessdata, const char *languages)
{
    data_folder = tessdata;
    language_list = languages;
    setMsgSeverity(L_SEVERITY_NONE);
}

bool ocr_is_on(void)
{
    return data_folder != NULL;
}

bool ocr_is_sound(struct err *e)
{
    return !broken || fail_setup(e, "Tesseract cannot load its data for %s", language_list);
}

/* Writing is a band of close strokes. Gives the length of such bands, in units of their height. */
static int length_of_bands(PIX *grey)
{
    enum { FAINTEST_EDGE = 16, THINNEST_BAND = 5, TALLEST_BAND = 40 };
    SCOPED(pixDestroy) PIX *edges = pixSobelEdgeFilter(grey, L_VERTICAL_EDGES);
    SCOPED(pixDestroy) PIX *strokes = pixThresholdToBinary(edges, FAINTEST_EDGE);
    SCOPED(pixDestroy)
    PIX *bands = pixMorphSequence(pixInvert(strokes, strokes), "c4.1 + o10.3", 0);
    SCOPED(boxaDestroy) BOXA *boxes = pixConnCompBB(bands, 8);
    int length = 0;
    for (int i = 0, width, height; i < boxaGetCount(boxes); i++) {
        boxaGetBoxGeometry(boxes, i, NULL, NULL, &width, &height);
        length += height >= THINNEST_BAND && height <= TALLEST_BAND && width >= 3 * height
                      ? width / height
                      : 0;
    }
    return length;
}

bool ocr_glance(PIX *grey)
{
    if (length_of_bands(grey) >= LEAST_BANDS)
        return true;
    SCOPED(pixDestroy) PIX *turned = pixRotate90(grey, 1);
    return length_of_bands(turned) >= LEAST_BANDS;
}

static bool load(void)
{
    if (api)
        return !broken;
    if (omp_set_max_active_levels) /* Each core has a worker already. */
        omp_set_max_active_levels(0);
    api = TessBaseAPICreate();
    broken = TessBaseAPIInit2(api, data_folder, language_list, OEM_LSTM_ONLY) != 0;
    /* Otherwise it puts a space after each Han or Thai character. */
    TessBaseAPISetVariable(api, "preserve_interword_spaces", "1");
    return !broken;
}

static void take_line_found(const TessResultIterator *at, struct attempt *a)
{
    const TessPageIterator *place = TessResultIteratorGetPageIteratorConst(at);
    char *found = TessResultIteratorGetUTF8Text(at, RIL_TEXTLINE);
    SCOPED(buf_free) struct buf line = { 0 };
    for (struct slice rest = slice_trim(slice_of(found)); rest.n; rest = slice_from(rest, 1))
        if (!slice_starts(rest, slice_of("  ")))
            buf_add(&line, (struct slice){ rest.p, 1 });
    TessDeleteText(found);
    int left = 0, top = 0, right = 0, bottom = 0;
    TessPageIteratorBoundingBox(place, RIL_TEXTLINE, &left, &top, &right, &bottom);
    float confidence = TessResultIteratorConfidence(at, RIL_TEXTLINE);
    if (a->text.n && TessPageIteratorIsAtBeginningOf(place, RIL_PARA))
        buf_add_text(&a->text, "\n\n");
    if ((int)line.n > a->longest) {
        a->longest = (int)line.n;
        a->x = (left + right) / 2;
        a->y = (top + bottom) / 2;
    }
    a->seen += line.n;
    if (line.n > 2 && right - left > bottom - top) {
        a->sure += confidence >= SURE ? line.n : 0;
        a->merit += (float)line.n * fmaxf(confidence - LEGIBLE, 0);
    }
    if (confidence >= (line.n > 3 ? LEGIBLE : SURE))
        prose_add_line(&a->text, buf_slice(&line), true);
    else
        a->dropped += line.n;
}

static struct attempt recognise(PIX *picture, int quarter_turns)
{
    struct attempt a = { .x = pixGetWidth(picture) / 2, .y = pixGetHeight(picture) / 2 };
    PIX *turned = must_have(pixRotateOrth(picture, quarter_turns));
    PIX *level = pixDeskewGeneral(turned, 0, STEEPEST_SKEW, 0, 0, 0, NULL, NULL);
    TessBaseAPISetPageSegMode(api, PSM_AUTO);
    TessBaseAPISetImage2(api, level ? level : turned);
    TessResultIterator *at = TessBaseAPIRecognize(api, NULL) ? NULL : TessBaseAPIGetIterator(api);
    if (at) {
        do
            take_line_found(at, &a);
        while (TessResultIteratorNext(at, RIL_TEXTLINE));
        TessResultIteratorDelete(at);
    }
    TessBaseAPIClear(api);
    pixDestroy(&level);
    pixDestroy(&turned);
    return a;
}

/* Reads a sample around the longest line each way up. That works in any script, and on few words.
 */
static int best_turn(PIX *grey, const struct attempt *upright)
{
    BOX *around = boxCreate(upright->x - SAMPLE_PIXELS / 2, upright->y - SAMPLE_PIXELS / 2,
                            SAMPLE_PIXELS, SAMPLE_PIXELS);
    PIX *sample = pixClipRectangle(grey, around, NULL);
    int best = 0;
    float most = 0;
    for (int turns = 1; sample && turns < 4; turns++) {
        struct attempt a = recognise(sample, turns);
        best = a.merit > most ? turns : best;
        most = fmaxf(most, a.merit);
        buf_free(&a.text);
    }
    pixDestroy(&sample);
    boxDestroy(&around);
    return best;
}

static bool keep_better(struct attempt *kept, struct attempt other)
{
    bool better = other.merit > kept->merit;
    buf_free(better ? &kept->text : &other.text);
    if (better)
        *kept = other;
    return better;
}

/* Tesseract parts ink from paper at one level for the whole page, which loses what lies in shadow.
 */
static PIX *evenly_lit_if_dim(PIX *grey)
{
    enum { DIM = 170, TILE = 20, INK = 50, LEAST_PAPER = 100, PAPER = 220, SMALLEST = 10 * TILE };
    float level = 0;
    pixGetRankValueMasked(grey, NULL, 0, 0, 8, 0.25F, &level, NULL);
    if (level >= DIM || pixGetWidth(grey) < SMALLEST || pixGetHeight(grey) < SMALLEST)
        return NULL;
    return pixBackgroundNorm(grey, NULL, NULL, TILE, TILE, INK, LEAST_PAPER, PAPER, 1, 1);
}

enum fault ocr_read(PIX *grey, struct reading *out)
{
    if (!load())
        return FAULT_NEEDS_OCR;
    out->ocr_ran = true;
    struct attempt a = recognise(grey, 0);
    SCOPED(pixDestroy) PIX *lit = evenly_lit_if_dim(grey);
    int turns = a.sure * 2 < a.seen || !a.seen ? best_turn(lit ? lit : grey, &a) : 0;
    if (turns && !keep_better(&a, recognise(grey, turns)) && a.sure)
        turns = 0;
    if (lit)
        keep_better(&a, recognise(lit, turns));
    /* Where next to nothing is sure, the rest is noise, or a language that was not asked for. */
    bool noise = a.sure * 10 < a.seen && a.dropped * 3 > a.seen;
    out->by_ocr = a.text.n && !noise;
    if (out->by_ocr)
        buf_printf(&out->text, "\n\n%s", buf_text(&a.text));
    buf_free(&a.text);
    if (noise ? a.seen > LEAST_UNREAD : a.dropped > LEAST_UNREAD && a.dropped * 3 > a.seen)
        return FAULT_ILLEGIBLE;
    return out->by_ocr ? FAULT_NONE : FAULT_NO_TEXT;
}
