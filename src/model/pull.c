#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/text.h"
#include "model/choice.h"

enum { LONGEST_NAME = 200, SETTINGS_FILE_LIMIT = 128 << 20 };

struct pull {
    const struct progress *progress;
    char *repository;
    struct quantization_name quantization; /* as asked for, and later as chosen */
    struct hub hub;
    struct site site;
    struct node source, files;
    bool weights_expected;
};

static void pull_release(struct pull *pull)
{
    free(pull->repository);
    hub_close(&pull->hub);
    site_close(&pull->site);
    node_free(&pull->source);
}

static bool read_spec(struct pull *pull, const char *spec, struct err *e)
{
    static const char *const addresses[] = { "https://", "huggingface.co/", "hf.co/" };
    for (size_t i = 0; i < COUNT(addresses); i++)
        if (strncasecmp(spec, addresses[i], strlen(addresses[i])) == 0)
            spec += strlen(addresses[i]);
    size_t n = strcspn(spec, ":");
    const char *name = pull->repository = must_have(strndup(spec, n));
    if (n > LONGEST_NAME || fnmatch("[!.]*/[!.]*", name, FNM_PATHNAME) != 0 ||
        fnmatch("*[!A-Za-z0-9._/-]*", name, 0) == 0)
        return fail_setup(e,
                          "'%.100s' is not a Hugging Face name, which is OWNER/NAME[:QUANT]. For a "
                          "file, a folder or one of Ollama's models, see 'tacet model add --help'",
                          spec);
    return !spec[n] || quantization_read(spec + n + 1, &pull->quantization, e);
}

/* Sets `out` if a sound model of this repository and quantization is here. */
static bool find_pulled(const struct config *config, const struct pull *pull, struct model *out,
                        struct err *e)
{
    SCOPED(store_free) struct store store = { 0 };
    const char *wanted = pull->quantization.text;
    TRY(store_load(config, &store, e));
    for (const struct entry *entry = store.entries; entry < store.entries + store.count; entry++) {
        const char *repository = json_text(entry->source, "repository");
        const char *quantization = json_text(entry->source, "quantization");
        if (!repository || !quantization || strcasecmp(repository, pull->repository) != 0 ||
            (*wanted && strcmp(quantization, wanted) != 0))
            continue;
        SCOPED(free_scoped) char *path = entry_path(config, entry);
        SCOPED(json_free) yyjson_doc *facts = NULL;
        if (job_inspect(path, &facts, e))
            return model_find(config, entry->name, out, e);
        TRY(e->kind == FAILED_SETUP);
    }
    return true;
}

/* Adds to `*needed` what is still to be fetched of a file. */
static bool count_missing(const struct pull *pull, const struct hub_file *file, uint64_t *needed,
                          struct err *e)
{
    SCOPED(free_scoped) char *path = NULL;
    struct stat status;
    TRY(hub_local_path(&pull->hub, file, pull->site.work, &path, e));
    uint64_t have = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    *needed += have < file->size ? file->size - have : 0;
    return true;
}

static bool check_room(const struct pull *pull, uint64_t needed, struct err *e)
{
    struct statvfs disk;
    if (statvfs(pull->site.work, &disk) < 0 || !disk.f_blocks)
        return true; /* Unknown; a write will tell. */
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    return needed <= room ||
           fail(e, "not enough disk space: the download needs %s, and %s has %s free",
                size_text(needed).text, pull->site.work, size_text(room).text);
}

static bool fetch(struct pull *pull, const struct hub_file *file, char **path, struct err *e)
{
    TRY(hub_local_path(&pull->hub, file, pull->site.work, path, e) &&
        hub_download(&pull->hub, file, *path, pull->progress, e));
    struct node record = put_object(pull->files, NULL);
    put_text(record, "path", file->path);
    put_int(record, "size", (int64_t)file->size);
    put_text(record, file->large ? "sha256" : "git_blob", file->hash);
    return true;
}

static bool supply(void *context, const char *name, char **path, struct err *e)
{
    struct pull *pull = context;
    const struct hub_file *file = hub_find(&pull->hub, name);
    if (file && !pull->weights_expected && file->size > SETTINGS_FILE_LIMIT)
        return fail(e, "%s is larger than the limit of %s", name,
                    size_text(SETTINGS_FILE_LIMIT).text);
    return !file || fetch(pull, file, path, e);
}

static bool expect(void *context, yyjson_val *names, struct err *e)
{
    struct pull *pull = context;
    uint64_t needed = 0;
    size_t i, n;
    yyjson_val *name;
    pull->weights_expected = true;
    yyjson_arr_foreach (names, i, n, name) {
        const struct hub_file *file = hub_find(&pull->hub, yyjson_get_str(name));
        if (!file)
            return fail(e, "%s lacks %.200s", pull->hub.repository, yyjson_get_str(name));
        TRY(count_missing(pull, file, &needed, e));
    }
    return check_room(pull, needed, e);
}

/* The names by which llama.cpp finds the other parts from the first. */
static char *part_name(size_t index, size_t count)
{
    return count > 1 ? text_format("model-%05zu-of-%05zu.gguf", index + 1, count)
                     : text_format("model.gguf");
}

static bool fetch_gguf(struct pull *pull, const struct choice *choice, struct err *e)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < choice->count; i++)
        TRY(count_missing(pull, choice->parts[i], &needed, e));
    TRY(check_room(pull, needed, e));
    for (size_t i = 0; i < choice->count; i++) {
        SCOPED(free_scoped) char *path = NULL;
        TRY(fetch(pull, choice->parts[i], &path, e));
    }
    for (size_t i = 0; i < choice->count; i++) {
        SCOPED(free_scoped) char *name = part_name(i, choice->count);
        if (renameat(pull->site.lock, choice->parts[i]->hash, pull->site.lock, name) < 0)
            return fail_errno(e, "cannot create %s/%s", pull->site.work, name);
    }
    return true;
}

/* A publisher's GGUF file if one suits, else an import. */
static bool choose(struct pull *pull, struct choice *choice, struct err *e)
{
    SCOPED(buf_free) struct buf offered = { 0 };
    const char *wanted = pull->quantization.text;
    TRY(choose_gguf(&pull->hub, wanted, choice, &offered, e));
    if (choice->count) {
        pull->quantization = *wanted ? pull->quantization : choice->quantization;
        return true;
    }
    if (hub_find(&pull->hub, "model.safetensors") ||
        hub_find(&pull->hub, "model.safetensors.index.json"))
        return *wanted || quantization_read(IMPORT_QUANTIZATION, &pull->quantization, e);
    if (!offered.n)
        return fail_setup(e, "%s has neither a GGUF model nor model.safetensors", pull->repository);
    return fail_setup(e, "%s has no %s; after a colon, name one of:%.400s", pull->repository,
                      *wanted ? wanted : "usual quantization", buf_text(&offered));
}

static bool install(const struct config *config, struct pull *pull, const struct choice *choice,
                    const char *name, struct model *out, struct err *e)
{
    struct supplier supplier = { supply, expect, pull };
    const char *quantization = pull->quantization.text;
    SCOPED(free_scoped) char *file = part_name(0, choice->count);
    pull->source = node_new();
    put_text(pull->source, "kind", choice->count ? "hub_gguf" : "hub_safetensors");
    put_text(pull->source, "repository", pull->hub.repository);
    put_text(pull->source, "commit", pull->hub.commit);
    put_text(pull->source, "quantization", quantization);
    pull->files = put_array(pull->source, "files");
    TRY(choice->count
            ? fetch_gguf(pull, choice, e)
            : install_import(&pull->site, &supplier, name, quantization, pull->progress, e));
    struct entry entry = { .id = basename(name), .name = name, .file = file };
    return install_record(config, &pull->site, entry, pull->source, out, e);
}

bool model_pull(const struct config *config, const char *spec, const struct progress *progress,
                struct model *out, bool *fetched, struct err *e)
{
    SCOPED(pull_release) struct pull pull = { .progress = progress };
    struct choice choice;
    *fetched = false;
    TRY(read_spec(&pull, spec, e) && find_pulled(config, &pull, out, e));
    if (out->id)
        return true;
    TRY(job_probe(e) && hub_open(&pull.hub, pull.repository, e) && choose(&pull, &choice, e));
    const char *quantization = pull.quantization.text;
    SCOPED(free_scoped)
    char *name = text_format("%s%s%s", pull.hub.repository, *quantization ? ":" : "", quantization);
    /* Another process may have been fetching it. */
    TRY(site_open(config, name, progress->waiting, &pull.site, e) &&
        find_pulled(config, &pull, out, e));
    *fetched = !out->id;
    if (out->id || install(config, &pull, &choice, name, out, e))
        return true;
    if (rmdir(pull.site.work) < 0) {
        size_t n = strlen(e->text);
        snprintf(e->text + n, sizeof e->text - n, "\nThe same command resumes from %s",
                 pull.site.work);
    }
    return false;
}
