#include "extract/versions.h"

#include <expat.h>
#include <fribidi.h>
#include <leptonica/allheaders.h>
#include <tesseract/capi.h>
#include <zip.h>

void versions_add(struct buf *out)
{
    XML_Expat_Version expat = XML_ExpatVersionInfo();
    buf_printf(out, "Poppler %s\n", TACET_POPPLER_VERSION);
    buf_printf(out, "Tesseract %s\n", TessVersion());
    buf_printf(out, "Leptonica %d.%d.%d\n", LIBLEPT_MAJOR_VERSION, LIBLEPT_MINOR_VERSION,
               LIBLEPT_PATCH_VERSION);
    buf_printf(out, "libzip %s\n", zip_libzip_version());
    buf_printf(out, "Expat %d.%d.%d\n", expat.major, expat.minor, expat.micro);
    buf_printf(out, "FriBidi %s\n", FRIBIDI_VERSION);
}
