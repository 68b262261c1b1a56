// Poppler's core classes, since its stable wrappers tell nothing of images, shapes and fonts.
#include <Annot.h>
#include <ErrorCodes.h>
#include <Form.h>
#include <GfxFont.h>
#include <GfxState.h>
#include <GlobalParams.h>
#include <OutputDev.h>
#include <PDFDoc.h>
#include <PDFDocEncoding.h>
#include <SplashOutputDev.h>
#include <algorithm>
#include <cmath>
#include <leptonica/allheaders.h>
#include <splash/SplashBitmap.h>

extern "C" {
#include "extract/poppler.h"
#include "extract/prose.h"
}

namespace
{

constexpr double LARGEST_LETTER = 72;
std::unique_ptr<PDFDoc> document;

box box_of(const double *m, double x1, double y1, double x2, double y2)
{
    auto [left, right] = std::minmax({ m[0] * x1 + m[2] * y1, m[0] * x2 + m[2] * y1,
                                       m[0] * x1 + m[2] * y2, m[0] * x2 + m[2] * y2 });
    auto [top, bottom] = std::minmax({ m[1] * x1 + m[3] * y1, m[1] * x2 + m[3] * y1,
                                       m[1] * x1 + m[3] * y2, m[1] * x2 + m[3] * y2 });
    return { float(left + m[4]), float(top + m[5]), float(right + m[4]), float(bottom + m[5]) };
}

void put_codes(buf *out, const Unicode *codes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Unicode code = codes[i];
        if (i + 1 < count && code >> 10 == 0x36 && codes[i + 1] >> 10 == 0x37) // surrogates
            code = 0x10000 + ((code & 0x3ff) << 10) + (codes[++i] & 0x3ff);
        prose_put(out, int32_t(code));
    }
}

// Poppler's own function for a PDF text string differs from release to release.
std::string utf8(const GooString *text)
{
    std::string in = text ? text->toStr() : "";
    if (in.starts_with("\xef\xbb\xbf"))
        return in.substr(3);
    bool big = in.starts_with("\xfe\xff"), wide = big || in.starts_with("\xff\xfe");
    std::vector<Unicode> codes;
    for (size_t i = wide ? 2 : 0; i + wide < in.size(); i += 1 + wide)
        codes.push_back(wide ? Unicode(uint8_t(in[i + !big]) << 8 | uint8_t(in[i + big]))
                             : pdfDocEncoding[uint8_t(in[i])]);
    SCOPED(buf_free) buf out = {};
    put_codes(&out, codes.data(), codes.size());
    return buf_text(&out);
}

class Recorder : public OutputDev
{
  public:
    explicit Recorder(drawing *into) : out(into)
    {
    }
    bool upsideDown() override
    {
        return true;
    }
    bool useDrawChar() override
    {
        return true;
    }
    bool interpretType3Chars() override
    {
        return false;
    }
    // Claiming these spares Poppler the work of breaking them into small shapes.
    bool useTilingPatternFill() override
    {
        return true;
    }
    bool useShadedFills(int) override
    {
        return true;
    }
    bool tilingPatternFill(GfxState *, Gfx *, Catalog *, GfxTilingPattern *, const double *, int,
                           int, int, int, double, double) override
    {
        return out->has_shapes = true;
    }
    bool functionShadedFill(GfxState *, GfxFunctionShading *) override
    {
        return true;
    }
    bool axialShadedFill(GfxState *, GfxAxialShading *, double, double) override
    {
        return true;
    }
    bool radialShadedFill(GfxState *, GfxRadialShading *, double, double) override
    {
        return true;
    }
    bool gouraudTriangleShadedFill(GfxState *, GfxGouraudTriangleShading *) override
    {
        return true;
    }
    bool patchMeshShadedFill(GfxState *, GfxPatchMeshShading *) override
    {
        return true;
    }

    void startPage(int, GfxState *state, XRef *) override
    {
        out->width = float(state->getPageWidth());
        out->height = float(state->getPageHeight());
        std::copy_n(&state->getCTM()[0], 6, page_matrix);
    }

    void drawChar(GfxState *state, double x, double y, double dx, double dy, double, double,
                  CharCode, int bytes, const Unicode *codes, int count) override
    {
        glyph g = {};
        if (!place(state, x, y, dx, dy, bytes == 1 && count == 1 && *codes == ' ', &g))
            return;
        out->hidden_glyphs += state->getRender() == 3;
        if (spans) {
            cover(g);
            return;
        }
        const auto &font = state->getFont();
        out->unmapped_glyphs += font && font->isCIDFont() && !font->hasToUnicodeCMap() &&
                                font->getEncodingName().starts_with("Identity") && count == 1 &&
                                is_identity(static_cast<GfxCIDFont &>(*font));
        g.text_at = uint32_t(out->text.n);
        put_codes(&out->text, codes, size_t(count));
        if (!count)
            prose_put(&out->text, -1);
        add(g);
    }

    // The glyphs of such a span stand for its text.
    void beginActualText(GfxState *, const GooString *text) override
    {
        if (spans++)
            return;
        span = {};
        span_text = utf8(text);
    }

    void endActualText(GfxState *) override
    {
        if (!spans || --spans || span.size == 0)
            return;
        span.text_at = uint32_t(out->text.n);
        buf_add_text(&out->text, span_text.c_str());
        add(span);
    }

    void fill(GfxState *state) override
    {
        const GfxPath *path = state->getPath();
        out->has_shapes = true;
        for (int i = 0; i < path->getNumSubpaths(); i++)
            out->outlines += is_like_a_letter(state, *const_cast<GfxPath *>(path)->getSubpath(i));
    }
    void eoFill(GfxState *state) override
    {
        fill(state);
    }

    // Poppler's other ways to draw an image end in these two, which also skip inline data.
    void drawImage(GfxState *state, Object *ref, Stream *data, int width, int height,
                   GfxImageColorMap *colours, bool smooth, const int *mask, bool is_inline) override
    {
        add_image(state);
        OutputDev::drawImage(state, ref, data, width, height, colours, smooth, mask, is_inline);
    }

    void drawImageMask(GfxState *state, Object *ref, Stream *data, int width, int height,
                       bool invert, bool smooth, bool is_inline) override
    {
        add_image(state);
        OutputDev::drawImageMask(state, ref, data, width, height, invert, smooth, is_inline);
    }

    void add_field(FormWidget *widget)
    {
        std::string value = value_of(widget);
        double x1, y1, x2, y2;
        widget->getRect(&x1, &y1, &x2, &y2);
        field_value field = { box_of(page_matrix, x1, y1, x2, y2), uint32_t(out->text.n), 0,
                              widget->getType() == formButton };
        std::replace(value.begin(), value.end(), '\r', '\n');
        buf_add(&out->text, slice_trim(slice_of(value.c_str())));
        if ((field.text_size = uint32_t(out->text.n - field.text_at)))
            ITEM_ADD(out->fields, field);
    }

  private:
    drawing *out;
    double page_matrix[6] = {};
    int spans = 0;
    glyph span = {};
    std::string span_text;

    static bool is_identity(const GfxCIDFont &font)
    {
        const auto *collection = font.getCollection();
        return !collection || collection->toStr() == "Adobe-Identity";
    }

    // False for a glyph that is off the page.
    bool place(GfxState *state, double x, double y, double dx, double dy, bool is_space,
               glyph *g) const
    {
        const auto &font = state->getFont();
        bool vertical = font && int(font->getWMode());
        double spacing = state->getCharSpace() + (is_space ? state->getWordSpace() : 0);
        double along_x, along_y, less_x, less_y, width_x, width_y, page_x, page_y;
        state->textTransformDelta(
            vertical ? 0 : std::copysign(1, state->getFontSize() * state->getHorizScaling()),
            vertical ? -1 : 0, &less_x, &less_y);
        state->transformDelta(less_x, less_y, &along_x, &along_y);
        state->textTransformDelta(vertical ? 0 : spacing * state->getHorizScaling(), 0, &less_x,
                                  &less_y);
        // Slight letter spacing is part of a glyph, and wide spacing stands for a gap.
        bool gap = std::fabs(spacing) > 0.3 * std::fabs(state->getFontSize());
        state->transformDelta(gap ? dx - less_x : dx, gap ? dy - less_y : dy, &width_x, &width_y);
        state->transform(x, y, &page_x, &page_y);
        double size = state->getTransformedFontSize(), width = std::hypot(width_x, width_y);
        if (font && font->getType() == fontType3 && (size < width / 4 || size > width * 8))
            size = width * 2; // Such a font chooses its own units.
        if (!(page_x > -size && page_x < out->width + size && page_y > -size &&
              page_y < out->height + size && size < 1e6 && width < 1e6))
            return false;
        g->turns = std::fabs(along_x) >= std::fabs(along_y) ? (along_x < 0) * 2
                   : along_y > 0                            ? 1
                                                            : 3;
        const double starts[] = { page_x, page_y, -page_x, -page_y };
        g->start = float(starts[g->turns]);
        g->baseline = float(starts[(g->turns + 1) % 4]);
        g->end = g->start + float(width);
        g->size = float(std::max(size, 0.01));
        return true;
    }

    void cover(const glyph &g)
    {
        if (span.size == 0 || span.start == span.end)
            span = g;
        span.start = std::min(span.start, g.start);
        span.end = std::max(span.end, g.end);
    }

    void add(glyph g)
    {
        slice text = slice_from(buf_slice(&out->text), g.text_at);
        if (!(g.text_size = uint32_t(text.n)))
            return;
        g.code = prose_take(&text);
        ITEM_ADD(out->glyphs, g);
    }

    void add_image(GfxState *state)
    {
        double left, top, right, bottom;
        state->getClipBBox(&left, &top, &right, &bottom);
        box b = box_of(&state->getCTM()[0], 0, 0, 1, 1);
        b = { std::max(b.left, float(left)), std::max(b.top, float(top)),
              std::min(b.right, float(right)), std::min(b.bottom, float(bottom)) };
        if (b.left < b.right && b.top < b.bottom)
            ITEM_ADD(out->images, b);
    }

    static bool is_like_a_letter(GfxState *state, const GfxSubpath &path)
    {
        constexpr int POINTS_OF_A_DOT = 14;
        bool curved = false;
        double reach = 0;
        for (int i = 0; i < path.getNumPoints(); i++) {
            curved |= path.getCurve(i);
            reach = std::max({ reach, std::fabs(path.getX(i) - path.getX(0)),
                               std::fabs(path.getY(i) - path.getY(0)) });
        }
        return curved && path.getNumPoints() > POINTS_OF_A_DOT &&
               state->transformWidth(reach) < LARGEST_LETTER;
    }

    static std::string value_of(FormWidget *widget)
    {
        if (widget->getType() == formText) {
            auto *text = static_cast<FormWidgetText *>(widget);
            return text->isPassword() ? "" : utf8(text->getContent());
        }
        if (widget->getType() == formButton)
            return static_cast<FormWidgetButton *>(widget)->getState() ? "[x]" : "";
        if (widget->getType() != formChoice)
            return "";
        auto *choice = static_cast<FormWidgetChoice *>(widget);
        std::string chosen =
            choice->isCombo() && choice->hasEdit() ? utf8(choice->getEditChoice()) : "";
        for (int i = 0; i < choice->getNumChoices(); i++)
            if (choice->isSelected(i))
                chosen += (chosen.empty() ? "" : ", ") + utf8(choice->getChoice(i));
        return chosen;
    }
};

class Renderer : public SplashOutputDev
{
  public:
    Renderer(SplashColorPtr paper, bool text)
        : SplashOutputDev(splashModeMono8, 4, false, paper), with_text(text)
    {
    }

    void drawChar(GfxState *state, double x, double y, double dx, double dy, double origin_x,
                  double origin_y, CharCode code, int bytes, const Unicode *codes,
                  int count) override
    {
        if (with_text)
            SplashOutputDev::drawChar(state, x, y, dx, dy, origin_x, origin_y, code, bytes, codes,
                                      count);
    }
    bool interpretType3Chars() override
    {
        return with_text;
    }

  private:
    bool with_text;
};

// A field's value is read from the form: its picture may be cut off, stale or absent.
bool is_not_a_field(Annot *annotation, void *)
{
    return annotation->getType() != Annot::typeWidget;
}

} // namespace

fault poppler_open(slice bytes, size_t *pages)
{
    if (!globalParams) {
        globalParams = std::make_unique<GlobalParams>();
        globalParams->setErrQuiet(true);
    }
    document = std::make_unique<PDFDoc>(new MemStream(reinterpret_cast<const char *>(bytes.p), 0,
                                                      Goffset(bytes.n), Object(objNull)));
    if (!document->isOk())
        return document->getErrorCode() == errEncrypted ? FAULT_PASSWORD : FAULT_DAMAGED;
    *pages = size_t(std::max(document->getNumPages(), 0));
    return *pages ? FAULT_NONE : FAULT_DAMAGED;
}

void poppler_close(void)
{
    document.reset();
}

bool poppler_draw(size_t index, drawing *out)
{
    Page *page = document->getPage(int(index) + 1);
    if (!page || !page->isOk())
        return false;
    Recorder recorder(out);
    page->display(&recorder, 72, 72, 0, false, true, false, nullptr, nullptr, is_not_a_field);
    auto widgets = page->getFormWidgets();
    for (int i = 0; widgets && i < widgets->getNumWidgets(); i++)
        recorder.add_field(widgets->getWidget(i));
    return true;
}

Pix *poppler_render(size_t index, double dpi, bool with_text)
{
    SplashColor white = { 255, 255, 255 };
    Renderer renderer(white, with_text);
    renderer.startDoc(document.get());
    document->displayPage(&renderer, int(index) + 1, dpi, dpi, 0, false, true, false, nullptr,
                          nullptr, with_text ? nullptr : is_not_a_field);
    SplashBitmap *bitmap = renderer.getBitmap();
    Pix *grey = pixCreate(bitmap->getWidth(), bitmap->getHeight(), 8);
    if (!grey)
        return nullptr;
    // Both pad a row to four bytes.
    memcpy(pixGetData(grey), bitmap->getDataPtr(),
           size_t(bitmap->getRowSize()) * size_t(bitmap->getHeight()));
    pixEndianByteSwap(grey);
    pixSetResolution(grey, int(dpi), int(dpi));
    return grey;
}
