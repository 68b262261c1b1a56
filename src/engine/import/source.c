#include <float.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/import/import.h"

enum { TEXT_LIMIT = 128 << 20 };

bool source_text(const struct import *import, const char *name, const char **out, struct err *e)
{
    const char *path = json_text(import->files, name);
    struct buf text = { 0 };
    *out = NULL;
    if (!path)
        return true;
    if (!file_read(path, TEXT_LIMIT, &text, e))
        return fail_as_setup(e);
    struct slice whole = { (const uint8_t *)buf_text(&text), text.n };
    *out = (const char *)text_without_bom(whole).p;
    return true;
}

bool source_json(const struct import *import, const char *name, yyjson_val **out, struct err *e)
{
    const char *text = NULL;
    yyjson_read_err error;
    *out = NULL;
    TRY(source_text(import, name, &text, e));
    if (!text)
        return true;
    /* Python writes Infinity and NaN into JSON. */
    *out = yyjson_doc_get_root(
        yyjson_read_opts((char *)text, strlen(text), YYJSON_READ_ALLOW_INF_AND_NAN, NULL, &error));
    return *out || fail_setup(e, "%s is not JSON: %s at byte %zu", name, error.msg, error.pos);
}

yyjson_val *setting(yyjson_val *object, const char *key)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    return yyjson_is_null(value) ? NULL : value;
}

bool setting_count(yyjson_val *object, const char *key, int64_t most, int64_t *value, struct err *e)
{
    if (setting(object, key))
        *value = json_int(object, key);
    return (*value > 0 && *value <= most) ||
           fail_setup(e, "the model's %s must be a whole number from 1 to %jd", key,
                      (intmax_t)most);
}

bool setting_real(yyjson_val *object, const char *key, double *value, struct err *e)
{
    if (setting(object, key))
        *value = yyjson_get_num(setting(object, key));
    return (*value >= FLT_MIN && *value <= FLT_MAX) ||
           fail_setup(e, "the model's %s must be a number above 0", key);
}

static bool is_among(yyjson_val *value, const char *allowed)
{
    SCOPED(json_free) yyjson_doc *doc = must_have(yyjson_read(allowed, strlen(allowed), 0));
    size_t i, n;
    yyjson_val *choice;
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, choice)
        if (yyjson_equals(choice, value))
            return true;
    return false;
}

bool settings_check(yyjson_val *object, const struct constraint *constraints, struct err *e)
{
    for (const struct constraint *c = constraints; c->key; c++) {
        yyjson_val *value = setting(object, c->key);
        if (!value || is_among(value, c->allowed))
            continue;
        SCOPED(free_scoped) char *shown = yyjson_val_write(value, 0, NULL);
        return refuse(e, "%s = %.120s", c->key, shown ? shown : "that value");
    }
    return true;
}
