#include "engine/model_file.h"

#include <fcntl.h>
#include <llama.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/library.h"

enum { MOST_PARTS = 999 };

struct buf model_file_parts(const char *path)
{
    static const char ending[] = "-00001-of-00002.gguf";
    struct buf parts = { 0 };
    size_t n = strlen(path);
    char prefix[4096], part[sizeof prefix];
    long count = n > sizeof ending ? strtol(path + n - strlen("00002.gguf"), NULL, 10) : 0;
    bool split = count > 0 && count <= MOST_PARTS &&
                 llama_split_prefix(prefix, sizeof prefix, path, 0, (int)count) > 0;
    for (int i = 0; i < (split ? count : 1); i++) {
        if (split)
            llama_split_path(part, sizeof part, prefix, i, (int)count);
        buf_add_text(&parts, split ? part : path);
        buf_add(&parts, (struct slice){ (const uint8_t *)"", 1 });
    }
    return parts;
}

static bool check_kind(const char *path, uint64_t *size, struct err *e)
{
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    char magic[4];
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(e, "cannot open the model %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(e, "%s is not a file; 'tacet model add' imports a folder of safetensors", path);
    *size = (uint64_t)status.st_size;
    if (read(fd, magic, sizeof magic) != sizeof magic ||
        memcmp(magic, GGUF_MAGIC, sizeof magic) != 0)
        return fail(e, "%s is not a GGUF file", path);
    return true;
}

bool model_file_check_kind(const char *path, struct err *e)
{
    return check_kind(path, &(uint64_t){ 0 }, e) || fail_as_setup(e);
}

static bool check_part(const char *path, struct gguf_context **header, struct err *e)
{
    uint64_t size = 0, needed = 0;
    TRY(check_kind(path, &size, e));
    library_take_error();
    *header = gguf_init_from_file(path, (struct gguf_init_params){ .no_alloc = true });
    if (!*header)
        return fail(e, "%s is truncated or damaged: %s", path, library_take_error());
    for (int64_t i = 0; i < gguf_get_n_tensors(*header); i++) {
        uint64_t end = gguf_get_data_offset(*header) + gguf_get_tensor_offset(*header, i) +
                       gguf_get_tensor_size(*header, i);
        needed = end > needed ? end : needed;
    }
    return size >= needed || fail(e, "%s is truncated: it has %ju bytes of %ju; fetch it again",
                                  path, (uintmax_t)size, (uintmax_t)needed);
}

bool model_file_check(const char *path, struct gguf_context **header, struct err *e)
{
    SCOPED(buf_free) struct buf parts = model_file_parts(path);
    *header = NULL;
    for (size_t at = 0; at < parts.n; at += strlen(buf_text(&parts) + at) + 1) {
        struct gguf_context *part = NULL;
        bool sound = check_part(buf_text(&parts) + at, &part, e);
        if (at == 0)
            *header = part;
        else
            gguf_free(part);
        if (!sound)
            return fail_as_setup(e);
    }
    return true;
}

const char *model_file_text(const struct gguf_context *header, const char *key)
{
    int64_t id = gguf_find_key(header, key);
    return id >= 0 && gguf_get_kv_type(header, id) == GGUF_TYPE_STRING
               ? gguf_get_val_str(header, id)
               : NULL;
}

uint32_t model_file_number(const struct gguf_context *header, const char *name)
{
    const char *architecture = model_file_text(header, "general.architecture");
    SCOPED(free_scoped) char *key = text_format("%s.%s", architecture ? architecture : "", name);
    int64_t id = gguf_find_key(header, key);
    return id >= 0 && gguf_get_kv_type(header, id) == GGUF_TYPE_UINT32
               ? gguf_get_val_u32(header, id)
               : 0;
}

uint64_t model_file_size(const char *path)
{
    SCOPED(buf_free) struct buf parts = model_file_parts(path);
    uint64_t size = 0;
    struct stat status;
    for (size_t at = 0; at < parts.n; at += strlen(buf_text(&parts) + at) + 1)
        size += stat(buf_text(&parts) + at, &status) == 0 ? (uint64_t)status.st_size : 0;
    return size;
}
