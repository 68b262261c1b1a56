#include "cli/version.h"

#include <blake3.h>
#include <brotli/decode.h>
#include <curl/curl.h>
#include <git2.h>
#include <http_parser.h>
#include <microhttpd.h>
#include <openssl/crypto.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <seccomp.h>
#include <sodium.h>
#include <utf8proc.h>
#include <zlib.h>
#include <zstd.h>

#include "cli/output.h"
#include "os/spawn.h"

static void add_libraries(struct buf *out)
{
    const struct scmp_version *seccomp = seccomp_version();
    unsigned long parser = http_parser_version();
    uint32_t brotli = BrotliDecoderVersion();
    int git[3] = { 0 };
    char pcre[32] = "";
    git_libgit2_version(&git[0], &git[1], &git[2]);
    pcre2_config(PCRE2_CONFIG_VERSION, pcre);
    buf_printf(out, "libsodium %s\n", sodium_version_string());
    buf_printf(out, "libseccomp %u.%u.%u\n", seccomp->major, seccomp->minor, seccomp->micro);
    buf_printf(out, "OpenSSL %s\n", OpenSSL_version(OPENSSL_VERSION_STRING));
    buf_printf(out, "BLAKE3 %s\n", blake3_version());
    buf_printf(out, "libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version);
    buf_printf(out, "libmicrohttpd %s\n", MHD_get_version());
    buf_printf(out, "http-parser %lu.%lu.%lu\n", parser >> 16, parser >> 8 & 0xff, parser & 0xff);
    buf_printf(out, "zlib %s\n", zlibVersion());
    buf_printf(out, "zstd %s\n", ZSTD_versionString());
    buf_printf(out, "Brotli %u.%u.%u\n", brotli >> 24, brotli >> 12 & 0xfff, brotli & 0xfff);
    buf_printf(out, "libgit2 %d.%d.%d\n", git[0], git[1], git[2]);
    buf_printf(out, "PCRE2 %.*s\n", (int)strcspn(pcre, " "), pcre);
    buf_printf(out, "utf8proc %s\n", utf8proc_version());
    buf_printf(out, "yyjson %s\n", YYJSON_VERSION_STRING);
}

bool version_print(struct err *e)
{
    static const char *const workers[] = { "tacet-engine", "tacet-extract" };
    SCOPED(buf_free) struct buf text = { 0 };
    bool all_ran = true;
    buf_printf(&text, "tacet %s\n", TACET_VERSION);
    add_libraries(&text);
    for (size_t i = 0; i < COUNT(workers); i++) {
        SCOPED(free_scoped) char *path = sibling_program_path(workers[i]);
        /* With no environment, as it runs at work. */
        all_ran &= spawn_until((const char *const[]){ path, "--version", NULL },
                               (const char *const[]){ NULL }, INT64_MAX, &text, e);
    }
    return out_text(buf_slice(&text), e) && (all_ran || fail_as_setup(e));
}
