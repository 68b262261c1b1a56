#include "vault/sealed.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { MAGIC = 8, PADDED_TO = 256 };
static const char magic[] = "tacetV1\n";

/* The length is there twice, so that a damaged one is not taken for the end of the file. */
struct head {
    uint32_t length, inverse; /* little-endian */
    uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    uint8_t tag[crypto_aead_xchacha20poly1305_ietf_ABYTES];
};

bool sealed_write(struct sealed *file, struct slice record, struct err *e)
{
    SCOPED(buf_free) struct buf frame = { 0 };
    struct head head;
    size_t length = 0;
    buf_add_text(&frame, file->end ? "" : magic);
    uint64_t place = htole64((uint64_t)file->end + frame.n);
    uint8_t *start = buf_room(&frame, sizeof head + record.n + PADDED_TO),
            *text = start + sizeof head;
    if (record.n)
        memcpy(text, record.p, record.n);
    (void)!sodium_pad(&length, text, record.n, PADDED_TO, record.n + PADDED_TO);
    head.length = htole32((uint32_t)length);
    head.inverse = ~head.length;
    randombytes_buf(head.nonce, sizeof head.nonce);
    crypto_aead_xchacha20poly1305_ietf_encrypt_detached(text, head.tag, NULL, text, length,
                                                        (const uint8_t *)&place, sizeof place, NULL,
                                                        head.nonce, file->key->bytes);
    memcpy(start, &head, sizeof head);
    buf_grew(&frame, sizeof head + length);
    if (lseek(file->fd, file->end, SEEK_SET) < 0)
        return fail_errno(e, "cannot write %s", file->path);
    TRY(fd_write(file->fd, buf_slice(&frame), file->path, e));
    file->end += (off_t)frame.n;
    return true;
}

bool sealed_sync(const struct sealed *file, struct err *e)
{
    return fdatasync(file->fd) == 0 || fail_errno(e, "cannot write %s", file->path);
}

static bool read_at(const struct sealed *file, off_t at, void *out, size_t n, struct err *e)
{
    return TEMP_FAILURE_RETRY(pread(file->fd, out, n, at)) == (ssize_t)n ||
           fail_errno(e, "cannot read %s", file->path);
}

/* After a power cut, some file systems show an unfinished write as zeros. */
static bool only_zeros_follow(const struct sealed *file, off_t at)
{
    uint8_t block[4096];
    ssize_t n;
    for (; (n = pread(file->fd, block, sizeof block, at)) > 0; at += n)
        TRY(sodium_is_zero(block, (size_t)n));
    return n == 0;
}

bool sealed_read(struct sealed *file, struct buf *out, bool *found, struct err *e)
{
    struct stat status;
    struct head head;
    char mark[MAGIC];
    off_t at = file->end ? file->end : MAGIC, after_head = at + (off_t)sizeof head;
    uint64_t place = htole64((uint64_t)at);
    *found = false;
    if (fstat(file->fd, &status) < 0)
        return fail_errno(e, "cannot read %s", file->path);
    if (status.st_size < after_head)
        return true;
    TRY(read_at(file, 0, mark, MAGIC, e) && read_at(file, at, &head, sizeof head, e));
    if (memcmp(mark, magic, MAGIC) != 0 || head.inverse != ~head.length)
        return only_zeros_follow(file, at) ||
               fail(e, "%s is damaged, or was written by a later tacet", file->path);
    size_t length = le32toh(head.length), unpadded = 0;
    if (status.st_size - after_head < (off_t)length)
        return true;
    uint8_t *text = buf_room(out, length);
    TRY(read_at(file, after_head, text, length, e));
    if (crypto_aead_xchacha20poly1305_ietf_decrypt_detached(text, NULL, text, length, head.tag,
                                                            (const uint8_t *)&place, sizeof place,
                                                            head.nonce, file->key->bytes) != 0 ||
        sodium_unpad(&unpadded, text, length, PADDED_TO) != 0)
        return fail(e, "%s does not open with its key at byte %jd: it is damaged", file->path,
                    (intmax_t)at);
    buf_grew(out, unpadded);
    file->end = after_head + (off_t)length;
    *found = true;
    return true;
}
