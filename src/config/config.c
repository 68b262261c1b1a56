#include "config/config.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

#include "base/file.h"
#include "config/toml.h"

enum { CONFIG_LIMIT = 1 << 20 };

const char *const mode_names[] = { "secure", "standard", "air-gapped", NULL };

struct file_keys {
    struct config config;
    const char *model_path;
    yyjson_val *models;
};

static const struct field config_fields[] = {
    { FIELD(struct config, default_model, FIELD_TEXT) },
    { FIELD(struct config, default_mode, FIELD_CHOICE), .choices = mode_names },
    { FIELD(struct config, llama_path, FIELD_TEXT) },
    { FIELD(struct config, checkpoint_hook, FIELD_TEXT) },
    { FIELD(struct config, embedding_model, FIELD_TEXT) },
    { FIELD(struct config, ocr_languages, FIELD_TEXT) },
    { FIELD(struct config, max_engines, FIELD_INT), .min = 1, .max = 256 },
    { FIELD(struct config, queue_seconds, FIELD_INT), .max = 3600 },
    { FIELD(struct config, chat_idle_seconds, FIELD_INT), .min = 1, .max = INT32_MAX },
    { FIELD(struct config, proxy, FIELD_GROUP), .group = proxy_settings_fields },
    { FIELD(struct config, settings, FIELD_GROUP), .group = settings_fields },
    { 0 },
};

static const struct field file_fields[] = {
    { FIELD(struct file_keys, config, FIELD_GROUP), .group = config_fields },
    { FIELD(struct file_keys, model_path, FIELD_TEXT) },
    { FIELD(struct file_keys, models, FIELD_ARRAY) },
    { 0 },
};

static const struct field model_fields[] = {
    { FIELD(struct config_model, id, FIELD_TEXT), .required = true },
    { FIELD(struct config_model, name, FIELD_TEXT) },
    { FIELD(struct config_model, description, FIELD_TEXT) },
    { FIELD(struct config_model, model_path, FIELD_TEXT), .required = true },
    { FIELD(struct config_model, settings, FIELD_GROUP), .group = settings_fields },
    { 0 },
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *home_folder(void)
{
    if (variable("HOME"))
        return variable("HOME");
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "/";
}

static char *own_folder(const char *xdg_variable, const char *xdg_default)
{
    if (variable("TACET_HOME"))
        return text_format("%s", variable("TACET_HOME"));
    if (variable(xdg_variable))
        return text_format("%s/tacet", variable(xdg_variable));
    return text_format("%s/%s/tacet", home_folder(), xdg_default);
}

static char *locate(const struct config *config, const char *path)
{
    const char *slash = strrchr(config->path, '/');
    if (slice_starts(slice_of(path), slice_of("~/")))
        return text_format("%s%s", home_folder(), path + 1);
    if (path[0] == '/' || !slash)
        return text_format("%s", path);
    return text_format("%.*s/%s", (int)(slash - config->path), config->path, path);
}

static bool add_model(struct config *config, struct config_model model, struct err *e)
{
    for (size_t i = 0; i < config->model_count; i++)
        if (strcasecmp(config->models[i].id, model.id) == 0)
            return fail_setup(e, "two models have the id '%s'", model.id);
    model.name = model.name ? model.name : model.id;
    model.model_path = locate(config, model.model_path);
    config->models[config->model_count++] = model;
    return true;
}

static bool read_keys(struct config *config, struct err *e)
{
    struct file_keys keys = { .config = *config };
    TRY(schema_read(file_fields, yyjson_doc_get_root(config->doc), &keys, e));
    TRY(proxy_settings_check(&keys.config.proxy, e));
    *config = keys.config;
    config->models = must_have(calloc(yyjson_arr_size(keys.models) + 1, sizeof *config->models));
    if (keys.model_path) {
        struct config_model lone = { "default", .model_path = (char *)keys.model_path,
                                     .settings = config->settings };
        TRY(add_model(config, lone, e));
    }
    size_t i, n;
    yyjson_val *table;
    yyjson_arr_foreach (keys.models, i, n, table) {
        struct config_model model = { .settings = config->settings };
        if (!schema_read(model_fields, table, &model, e))
            return fail_within(e, "[[models]] number %zu", i + 1);
        TRY(add_model(config, model, e));
    }
    return true;
}

bool config_load(const char *path, struct config *out, struct err *e)
{
    SCOPED(free_scoped) char *folder = own_folder("XDG_CONFIG_HOME", ".config");
    *out = (struct config){
        .path = path ? text_format("%s", path) : text_format("%s/config.toml", folder),
        .state = own_folder("XDG_DATA_HOME", ".local/share"),
        .max_engines = 8,
        .queue_seconds = 60,
        .chat_idle_seconds = 1800,
        .proxy = default_proxy_settings,
        .settings = default_settings,
    };
    SCOPED(buf_free) struct buf text = { 0 };
    if (!file_read(out->path, CONFIG_LIMIT, &text, e))
        return (!path && errno == ENOENT) || fail_as_setup(e);
    out->found = true;
    if (toml_parse(buf_slice(&text), &out->doc, e) && read_keys(out, e))
        return true;
    return fail_within(e, "%s", out->path);
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->model_count; i++)
        free(config->models[i].model_path);
    free(config->models);
    free(config->path);
    free(config->state);
    json_free(&config->doc);
    *config = (struct config){ 0 };
}
