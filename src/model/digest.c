#include "model/digest.h"

#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/interrupt.h"

enum { STEP = 256 << 10 };

EVP_MD_CTX *digest_new(bool sha256, uint64_t size)
{
    EVP_MD_CTX *digest = must_have(EVP_MD_CTX_new());
    if (!EVP_DigestInit_ex(digest, sha256 ? EVP_sha256() : EVP_sha1(), NULL))
        abort();
    SCOPED(free_scoped) char *header = text_format("blob %ju", (uintmax_t)size);
    if (!sha256)
        digest_add(digest, (struct slice){ (const uint8_t *)header, strlen(header) + 1 });
    return digest;
}

void digest_free(EVP_MD_CTX **digest)
{
    EVP_MD_CTX_free(*digest);
    *digest = NULL;
}

void digest_add(EVP_MD_CTX *digest, struct slice s)
{
    if (!EVP_DigestUpdate(digest, s.p, s.n))
        abort();
}

bool digest_add_file(EVP_MD_CTX *digest, int fd, const char *label, const struct progress *progress,
                     struct err *e)
{
    SCOPED(free_scoped) uint8_t *block = must_have(malloc(STEP));
    SCOPED(free_scoped) char *checking = text_format("Checking %s", label);
    struct stat status;
    ssize_t n = fstat(fd, &status);
    for (uint64_t done = 0; n >= 0 && (n = TEMP_FAILURE_RETRY(read(fd, block, STEP))) > 0;) {
        if (interrupt_pending())
            return fail_interrupted(e);
        digest_add(digest, (struct slice){ block, (size_t)n });
        progress->show(checking, done += (uint64_t)n, (uint64_t)status.st_size, true);
    }
    return n == 0 || fail_errno(e, "cannot read %s", label);
}

struct digest_text digest_finish(EVP_MD_CTX *digest)
{
    uint8_t hash[EVP_MAX_MD_SIZE];
    unsigned n = 0;
    struct digest_text hex;
    if (!EVP_DigestFinal_ex(digest, hash, &n))
        abort();
    sodium_bin2hex(hex.text, sizeof hex.text, hash, n);
    return hex;
}

bool digest_is_hex(const char *text_or_null, size_t length)
{
    return text_or_null && strspn(text_or_null, "0123456789abcdef") == length &&
           !text_or_null[length];
}
