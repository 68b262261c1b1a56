#include "model/ollama.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "model/digest.h"

enum { MANIFEST_LIMIT = 1 << 20 };

static const char hash_label[] = "sha256:";

/* manifests/HOST/NAMESPACE/NAME/TAG, for the caller to free; NULL for a name that is not one. */
static char *manifest_name(const char *name)
{
    static const char *const defaults[] = { "registry.ollama.ai/library/", "registry.ollama.ai/",
                                            "" };
    const char *colon = strchr(basename(name), ':');
    size_t slashes = 0;
    for (const char *c = name; *c; c++)
        slashes += *c == '/';
    if (slashes >= COUNT(defaults))
        return NULL;
    char *path = text_format("manifests/%s%.*s/%s", defaults[slashes],
                             (int)(colon ? (size_t)(colon - name) : strlen(name)), name,
                             colon ? colon + 1 : "latest");
    if (fnmatch("*/[!.]*/[!.]*/[!.]*/[!.]*", path, FNM_PATHNAME) == 0)
        return path;
    free(path);
    return NULL;
}

static bool read_manifest(const char *store, const char *manifest, char **path, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(json_free) yyjson_doc *doc = NULL;
    TRY(file_read(manifest, MANIFEST_LIMIT, &text, e) &&
        json_parse(buf_slice(&text), manifest, &doc, e));
    const char *digest = NULL;
    size_t i, n;
    yyjson_val *layer;
    yyjson_arr_foreach (yyjson_obj_get(yyjson_doc_get_root(doc), "layers"), i, n, layer) {
        yyjson_val *type = yyjson_obj_get(layer, "mediaType");
        if (yyjson_equals_str(type, "application/vnd.ollama.image.adapter"))
            return fail(e, "%s has an adapter, without which it would answer differently",
                        manifest);
        if (yyjson_equals_str(type, "application/vnd.ollama.image.model"))
            digest = json_text(layer, "digest");
    }
    if (!digest || strncmp(digest, hash_label, strlen(hash_label)) != 0 ||
        !digest_is_hex(digest + strlen(hash_label), 64))
        return fail(e, "%s names no model file", manifest);
    *path = text_format("%s/blobs/sha256-%s", store, digest + strlen(hash_label));
    return true;
}

bool ollama_locate(const char *name, char **path, struct err *e)
{
    const char *chosen = getenv("OLLAMA_MODELS"), *home = getenv("HOME");
    SCOPED(free_scoped) char *own = text_format("%s/.ollama/models", home ? home : "");
    /* The last two are where its system service keeps them. */
    const char *const usual[] = { own, "/usr/share/ollama/.ollama/models", "/var/lib/ollama",
                                  NULL };
    const char *const only[] = { chosen, NULL };
    SCOPED(free_scoped) char *relative = manifest_name(name);
    SCOPED(buf_free) struct buf tried = { 0 };
    if (!relative)
        return fail_setup(e, "'%.100s' is not the name of an Ollama model", name);
    for (const char *const *store = chosen && *chosen ? only : usual; *store; store++) {
        SCOPED(free_scoped) char *manifest = text_format("%s/%s", *store, relative);
        if (access(manifest, F_OK) == 0)
            return read_manifest(*store, manifest, path, e) || fail_as_setup(e);
        buf_printf(&tried, "%s%s%s", tried.n ? ", " : "", *store,
                   errno == EACCES ? " (which you may not read)" : "");
    }
    return fail_setup(e,
                      "Ollama has no '%.100s' in %s. 'ollama list' shows the names, and "
                      "OLLAMA_MODELS says where they are kept",
                      name, buf_text(&tried));
}
