/* The two hashes by which the hub names a file's content. OpenSSL uses the processor's SHA
 * instructions, and libsodium does not. */
#pragma once

#include <openssl/evp.h>

#include "model/jobs.h"

struct digest_text {
    char text[2 * EVP_MAX_MD_SIZE + 1];
};

/* SHA-256, or else git's id for a blob of `size` bytes. For digest_free(). */
EVP_MD_CTX *digest_new(bool sha256, uint64_t size);
void digest_free(EVP_MD_CTX **digest);
void digest_add(EVP_MD_CTX *digest, struct slice s);
/* Adds what is left of an open file, which `label` names in errors and progress. */
MUST bool digest_add_file(EVP_MD_CTX *digest, int fd, const char *label,
                          const struct progress *progress, struct err *e);
struct digest_text digest_finish(EVP_MD_CTX *digest);
/* Whether `text` is `length` hexadecimal digits in lower case. */
bool digest_is_hex(const char *text_or_null, size_t length);
