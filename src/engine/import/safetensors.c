/* A file is the length of a JSON header, as 64 bits, then the header, then the data. */
#include <endian.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/import/import.h"

enum { HEADER_LIMIT = 16 << 20 };

struct shard {
    int fd;
    uint64_t data_start, data_size;
};

static bool read_type(yyjson_val *entry, struct tensor *tensor, struct err *e)
{
    static const enum ggml_type types[] = { GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16 };
    const char *name = json_text(entry, "dtype");
    for (size_t i = 0; name && i < COUNT(types); i++) {
        tensor->stored = types[i];
        if (strcasecmp(name, ggml_type_name(types[i])) == 0)
            return true;
    }
    return refuse(e, "%s, which is of type %.20s", tensor->source, name ? name : "none");
}

static bool place(const struct shard *shard, yyjson_val *entry, struct tensor *tensor,
                  struct err *e)
{
    yyjson_val *shape = setting(entry, "shape"), *offsets = setting(entry, "data_offsets");
    int64_t rows = tensor->source_rows ? tensor->source_rows : tensor->rows;
    if (tensor->found)
        return fail(e, "%s is stored twice", tensor->source);
    TRY(read_type(entry, tensor, e));
    if (yyjson_arr_size(shape) != (rows ? 2 : 1) ||
        yyjson_get_sint(yyjson_arr_get_last(shape)) != tensor->width ||
        (rows && yyjson_get_sint(yyjson_arr_get_first(shape)) != rows))
        return fail(e, "%s does not have the shape that config.json implies", tensor->source);
    uint64_t start = yyjson_get_uint(yyjson_arr_get(offsets, 0));
    uint64_t end = yyjson_get_uint(yyjson_arr_get(offsets, 1));
    uint64_t size = (uint64_t)(rows ? rows : 1) * ggml_row_size(tensor->stored, tensor->width);
    if (end < start || end - start != size)
        return fail(e, "the offsets of %s do not fit its shape", tensor->source);
    if (end > shard->data_size)
        return fail(e, "it is truncated, within %s", tensor->source);
    tensor->found = true;
    tensor->fd = shard->fd;
    tensor->offset = shard->data_start + start;
    return true;
}

/* A tensor that nothing asks for would be a part of the model that is silently left out. */
static bool read_entry(struct import *import, const struct shard *shard, const char *name,
                       yyjson_val *entry, struct err *e)
{
    if (strcmp(name, "__metadata__") == 0)
        return true;
    for (const char *const *pattern = import->unused; *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    for (size_t i = 0; i < import->tensor_count; i++)
        if (strcmp(import->tensors[i].source, name) == 0)
            return place(shard, entry, &import->tensors[i], e);
    return refuse(e, "the tensor %.100s", name);
}

static bool read_shard(struct import *import, const char *path, struct err *e)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    uint64_t length = 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(e, "cannot open it");
    bool has_length = read(fd, &length, sizeof length) == sizeof length;
    length = le64toh(length);
    if (length > HEADER_LIMIT && length < (uint64_t)status.st_size)
        return fail(e, "its header is larger than the limit of %d MiB", HEADER_LIMIT >> 20);
    if (!has_length || length > HEADER_LIMIT)
        return fail(e, "it is not a safetensors file; in a git clone, run 'git lfs pull'");
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(json_free) yyjson_doc *header = NULL;
    if (read(fd, buf_room(&text, length), length) != (ssize_t)length)
        return fail(e, "it is truncated, within its header");
    TRY(json_parse((struct slice){ text.p, length }, "its header", &header, e));
    uint64_t start = sizeof length + length;
    struct shard shard = { fd, start, (uint64_t)status.st_size - start };
    size_t i, n;
    yyjson_val *name, *entry;
    yyjson_obj_foreach (yyjson_doc_get_root(header), i, n, name, entry)
        TRY(read_entry(import, &shard, yyjson_get_str(name), entry, e));
    return true;
}

bool safetensors_locate(struct import *import, yyjson_val *names, struct err *e)
{
    size_t i, n;
    yyjson_val *name;
    yyjson_arr_foreach (names, i, n, name)
        if (!read_shard(import, json_text(import->files, yyjson_get_str(name)), e))
            return fail_within(e, "%s", yyjson_get_str(name)) || fail_as_setup(e);
    for (i = 0; i < import->tensor_count; i++)
        if (!import->tensors[i].found)
            return fail_setup(e, "the weights lack the tensor %s", import->tensors[i].source);
    return true;
}
