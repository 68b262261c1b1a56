#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "model/digest.h"
#include "model/install.h"
#include "model/ollama.h"

static const char ollama_label[] = "ollama:";

struct folder {
    const char *path;
    const struct progress *progress;
    struct node files;
};

static bool supply(void *context, const char *name, char **path, struct err *e)
{
    const struct folder *folder = context;
    SCOPED(free_scoped) char *whole = text_format("%s/%s", folder->path, name);
    SCOPED(fd_close) int fd = open(whole, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    SCOPED(digest_free) EVP_MD_CTX *digest = digest_new(true, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT || fail_errno(e, "cannot open %s", whole) || fail_as_setup(e);
    if (!S_ISREG(status.st_mode))
        return fail_setup(e, "%s is not a file", whole);
    TRY(digest_add_file(digest, fd, name, folder->progress, e));
    struct node record = put_object(folder->files, NULL);
    put_text(record, "path", name);
    put_int(record, "size", status.st_size);
    put_text(record, "sha256", digest_finish(digest).text);
    *path = must_have(strdup(whole));
    return true;
}

static bool add_folder(const struct config *config, const char *path, const char *quantization,
                       const struct progress *progress, struct model *out, struct err *e)
{
    SCOPED(free_scoped) char *name = text_format("%s:%s", path, quantization);
    SCOPED(node_free) struct node source = node_new();
    SCOPED(site_close) struct site site = { 0 };
    put_text(source, "kind", "folder");
    put_text(source, "quantization", quantization);
    struct folder folder = { path, progress, put_array(source, "files") };
    struct entry entry = { .id = basename(name), .name = name, .file = "model.gguf" };
    return site_open(config, name, progress->waiting, &site, e) &&
           install_import(&site, &(struct supplier){ supply, .context = &folder }, entry.id,
                          quantization, progress, e) &&
           install_record(config, &site, entry, source, out, e);
}

/* The folder is resolved and the last name kept: a split model finds its other parts by that name,
 * and in a download cache it is a link to a file named by hash. */
static bool make_absolute(const char *path, char **out, struct err *e)
{
    const char *name = basename(path);
    SCOPED(free_scoped) char *folder = text_format("%.*s.", (int)(name - path), path);
    SCOPED(free_scoped) char *real = realpath(folder, NULL);
    if (!real)
        return fail_errno(e, "cannot open %s", path) || fail_as_setup(e);
    *out = text_format("%s/%s", real[1] ? real : "", name);
    return true;
}

static bool add_file(const struct config *config, const char *path, const char *ollama_name,
                     struct model *out, struct err *e)
{
    SCOPED(free_scoped) char *file = NULL;
    SCOPED(node_free) struct node source = node_new();
    TRY(make_absolute(path, &file, e));
    const char *name = basename(file), *dot = strrchr(name, '.');
    size_t stem = dot && dot > name && !strcasecmp(dot, ".gguf") ? (size_t)(dot - name) : SIZE_MAX;
    SCOPED(free_scoped)
    char *id =
        must_have(ollama_name ? strdup(ollama_name + strlen(ollama_label)) : strndup(name, stem));
    put_text(source, "kind", ollama_name ? "ollama" : "file");
    struct entry entry = { .id = id, .name = ollama_name ? ollama_name : file, .file = file };
    return install_record(config, NULL, entry, source, out, e);
}

bool model_add(const struct config *config, const char *spec, const struct progress *progress,
               struct model *out, struct err *e)
{
    SCOPED(free_scoped) char *path = NULL;
    if (strncmp(spec, ollama_label, strlen(ollama_label)) == 0)
        return ollama_locate(spec + strlen(ollama_label), &path, e) &&
               add_file(config, path, spec, out, e);
    const char *colon = access(spec, F_OK) == 0 ? NULL : strrchr(spec, ':');
    struct quantization_name quantization;
    struct stat status;
    path = must_have(strndup(spec, colon ? (size_t)(colon - spec) : SIZE_MAX));
    SCOPED(free_scoped) char *real = realpath(path, NULL);
    if (!real || stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
        return add_file(config, spec, NULL, out, e);
    return quantization_read(colon ? colon + 1 : IMPORT_QUANTIZATION, &quantization, e) &&
           add_folder(config, real, quantization.text, progress, out, e);
}
