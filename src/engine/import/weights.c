/* The header fixes where every row goes, so threads read, convert and write pieces in any order,
 * and memory holds no more than one piece for each. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/import/import.h"
#include "os/machine.h"

enum { PIECE_ELEMENTS = 1 << 18, MOST_THREADS = 16 };

struct piece {
    size_t tensor;
    int64_t first, rows;
};

struct writer {
    const struct import *import;
    const char *path;
    int fd;
    uint64_t data_start, total;
    pthread_mutex_t lock; /* over the rest */
    struct piece next;
    uint64_t handed_out;
    bool failed;
    struct err *failure;
};

struct scratch {
    struct buf stored, floats, converted;
};

static int64_t rows_of(const struct tensor *tensor)
{
    return tensor->rows ? tensor->rows : 1;
}

static enum ggml_type type_for(const struct tensor *tensor, enum ggml_type wanted)
{
    if (!tensor->rows || tensor->exact)
        return GGML_TYPE_F32;
    if (wanted == GGML_TYPE_COUNT)
        return tensor->stored;
    return tensor->width % ggml_blck_size(wanted) ? GGML_TYPE_F16 : wanted;
}

static bool take_piece(struct writer *w, struct piece *piece, uint64_t *done)
{
    pthread_mutex_lock(&w->lock);
    bool taken = !w->failed && w->next.tensor < w->import->tensor_count;
    if (taken) {
        const struct tensor *tensor = &w->import->tensors[w->next.tensor];
        int64_t group = tensor->head_rows ? tensor->head_rows : 1;
        int64_t most = (PIECE_ELEMENTS / (tensor->width * group) + 1) * group;
        int64_t left = rows_of(tensor) - w->next.first;
        *piece = (struct piece){ w->next.tensor, w->next.first, left < most ? left : most };
        w->next.first = left > most ? piece->first + most : 0;
        w->next.tensor += left <= most;
        *done = w->handed_out;
        w->handed_out += (uint64_t)(piece->rows * tensor->width);
    }
    pthread_mutex_unlock(&w->lock);
    return taken;
}

static bool read_floats(const struct tensor *tensor, struct piece piece, struct buf *room,
                        float *out, struct err *e)
{
    size_t row_size = ggml_row_size(tensor->stored, tensor->width);
    size_t size = row_size * (size_t)piece.rows;
    uint8_t *stored = buf_room(room, size);
    off_t offset = (off_t)(tensor->offset + row_size * (size_t)piece.first);
    if (pread(tensor->fd, stored, size, offset) != (ssize_t)size)
        return fail(e, "cannot read the tensor %s", tensor->source);
    for (int64_t row = 0; row < piece.rows; row++, out += tensor->width) {
        int64_t within = tensor->head_rows ? row % tensor->head_rows : 0;
        int64_t from = row - within + within / 2 + within % 2 * (tensor->head_rows / 2);
        if (tensor->stored == GGML_TYPE_F32)
            memcpy(out, stored + (size_t)from * row_size, row_size);
        else
            ggml_get_type_traits(tensor->stored)
                ->to_float(stored + (size_t)from * row_size, out, tensor->width);
    }
    return true;
}

static bool write_at(const struct writer *w, struct slice s, uint64_t offset, struct err *e)
{
    for (ssize_t n; s.n; s = slice_from(s, (size_t)n), offset += (uint64_t)n)
        if ((n = pwrite(w->fd, s.p, s.n, (off_t)offset)) < 0)
            return fail_errno(e, "cannot write %s", w->path);
    return true;
}

static bool convert(const struct writer *w, struct piece piece, struct scratch *scratch,
                    struct err *e)
{
    const struct tensor *tensor = &w->import->tensors[piece.tensor];
    enum ggml_type type = gguf_get_tensor_type(w->import->out, (int64_t)piece.tensor);
    size_t count = (size_t)(piece.rows * tensor->width);
    size_t row_size = ggml_row_size(type, tensor->width), size = row_size * (size_t)piece.rows;
    float *floats = (float *)buf_room(&scratch->floats, count * sizeof *floats);
    uint8_t *converted = buf_room(&scratch->converted, size);
    if (tensor->values)
        memcpy(floats, tensor->values, count * sizeof *floats);
    else
        TRY(read_floats(tensor, piece, &scratch->stored, floats, e));
    if (!ggml_validate_row_data(GGML_TYPE_F32, floats, count * sizeof *floats))
        return fail_setup(e, "%s holds a value that is not a finite number", tensor->source);
    ggml_quantize_chunk(type, floats, converted, 0, piece.rows, tensor->width, NULL);
    if (!ggml_validate_row_data(type, converted, size))
        return fail_setup(e, "%s holds a value too large for %s; ask for :BF16", tensor->source,
                          ggml_type_name(type));
    uint64_t start = w->data_start + gguf_get_tensor_offset(w->import->out, (int64_t)piece.tensor);
    return write_at(w, (struct slice){ converted, size }, start + row_size * (size_t)piece.first,
                    e);
}

static void work(struct writer *w, void (*report)(uint64_t, uint64_t))
{
    struct scratch scratch = { 0 };
    struct err e = { 0 };
    uint64_t done = 0;
    for (struct piece piece; take_piece(w, &piece, &done);) {
        if (report)
            report(done, w->total);
        if (convert(w, piece, &scratch, &e))
            continue;
        pthread_mutex_lock(&w->lock);
        w->failed = true;
        *w->failure = e;
        pthread_mutex_unlock(&w->lock);
    }
    buf_free(&scratch.stored);
    buf_free(&scratch.floats);
    buf_free(&scratch.converted);
}

static void *work_quietly(void *writer)
{
    work(writer, NULL);
    return NULL;
}

static bool write_header(struct writer *w, enum ggml_type type, struct err *e)
{
    const struct import *import = w->import;
    struct ggml_context *shapes = must_have(ggml_init(
        (struct ggml_init_params){ import->tensor_count * ggml_tensor_overhead(), NULL, true }));
    uint64_t data_size = 0;
    for (size_t i = 0; i < import->tensor_count; i++) {
        const struct tensor *t = &import->tensors[i];
        struct ggml_tensor *shape =
            ggml_new_tensor_2d(shapes, type_for(t, type), t->width, rows_of(t));
        gguf_add_tensor(import->out, ggml_set_name(shape, t->name));
        w->total += (uint64_t)ggml_nelements(shape);
        data_size += GGML_PAD(ggml_nbytes(shape), gguf_get_alignment(import->out));
    }
    ggml_free(shapes);
    w->data_start = gguf_get_meta_size(import->out);
    SCOPED(free_scoped) uint8_t *header = must_have(malloc(w->data_start));
    gguf_get_meta_data(import->out, header);
    if (ftruncate(w->fd, (off_t)(w->data_start + data_size)) < 0)
        return fail_errno(e, "cannot write %s", w->path);
    return write_at(w, (struct slice){ header, w->data_start }, 0, e);
}

bool weights_write(const struct import *import, enum ggml_type type, const char *path,
                   void (*report)(uint64_t done, uint64_t total), struct err *e)
{
    SCOPED(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(e, "cannot create %s", path);
    struct writer w = { import, path, fd, .lock = PTHREAD_MUTEX_INITIALIZER, .failure = e };
    TRY(write_header(&w, type, e));
    pthread_t threads[MOST_THREADS];
    int started = 0, others = machine_cores() - 1;
    while (started < others && started < MOST_THREADS &&
           pthread_create(&threads[started], NULL, work_quietly, &w) == 0)
        started++;
    work(&w, report);
    while (started)
        pthread_join(threads[--started], NULL);
    return !w.failed;
}
