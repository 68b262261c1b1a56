#include "base/schema.h"

#include <inttypes.h>
#include <strings.h>

/* The row for `name`, with `*target` moved to its member. */
static const struct field *find(const struct field *fields, const char *name, void **target)
{
    for (const struct field *f = fields; f->type != FIELD_END; f++) {
        void *member = (char *)*target + f->offset;
        const struct field *found = NULL;
        if (f->type == FIELD_GROUP)
            found = find(f->group, name, &member);
        else if (strcmp(f->name, name) == 0)
            found = f;
        if (found) {
            *target = member;
            return found;
        }
    }
    return NULL;
}

bool schema_has(const struct field *fields, const char *name)
{
    for (; fields->type != FIELD_END; fields++)
        if (fields->type == FIELD_GROUP ? schema_has(fields->group, name)
                                        : !strcmp(fields->name, name))
            return true;
    return false;
}

static bool store_choice(const struct field *f, const char *text, const char *label, int *member,
                         struct err *e)
{
    SCOPED(buf_free) struct buf known = { 0 };
    for (int i = 0; f->choices[i]; i++) {
        if (text && strcasecmp(text, f->choices[i]) == 0) {
            *member = i;
            return true;
        }
        buf_printf(&known, "%s%s", i ? ", " : "", f->choices[i]);
    }
    return fail_setup(e, "%s must be one of: %s", label, buf_text(&known));
}

static bool store(const struct field *f, yyjson_val *value, const char *label, void *member,
                  struct err *e)
{
    double number = yyjson_get_num(value);
    bool in_range = yyjson_is_num(value) && number >= (double)f->min && number <= (double)f->max;
    switch (f->type) {
    case FIELD_TEXT:
        if (!yyjson_is_str(value) || strlen(yyjson_get_str(value)) != yyjson_get_len(value))
            return fail_setup(e, "%s must be text", label);
        *(const char **)member = yyjson_get_str(value);
        return true;
    case FIELD_CHOICE:
        return store_choice(f, yyjson_get_str(value), label, member, e);
    case FIELD_INT:
        if (!in_range || !yyjson_is_int(value) || yyjson_get_sint(value) < f->min)
            return fail_setup(e, "%s must be a whole number from %" PRId64 " to %" PRId64, label,
                              f->min, f->max);
        *(int64_t *)member = yyjson_get_sint(value);
        return true;
    case FIELD_REAL:
        if (!in_range)
            return fail_setup(e, "%s must be a number from %" PRId64 " to %" PRId64, label, f->min,
                              f->max);
        *(double *)member = number;
        return true;
    case FIELD_BOOL:
        if (!yyjson_is_bool(value))
            return fail_setup(e, "%s must be true or false", label);
        *(bool *)member = yyjson_get_bool(value);
        return true;
    default:
        if (f->type == FIELD_ARRAY ? !yyjson_is_arr(value) : !yyjson_is_obj(value))
            return fail_setup(e, "%s must be a %s", label,
                              f->type == FIELD_ARRAY ? "list" : "table");
        *(yyjson_val **)member = value;
        return true;
    }
}

static bool check_required(const struct field *fields, yyjson_val *object, struct err *e)
{
    for (const struct field *f = fields; f->type != FIELD_END; f++) {
        if (f->type == FIELD_GROUP) {
            TRY(check_required(f->group, object, e));
        } else if (f->required) {
            yyjson_val *value = yyjson_obj_get(object, f->name);
            if (!value || yyjson_is_null(value))
                return fail_setup(e, "%s is missing", f->name);
        }
    }
    return true;
}

bool schema_read(const struct field *fields, yyjson_val *object, void *target, struct err *e)
{
    if (!yyjson_is_obj(object))
        return fail_setup(e, "expected keys with values");
    size_t i, n;
    yyjson_val *key, *value;
    yyjson_obj_foreach (object, i, n, key, value) {
        void *member = target;
        const struct field *f = find(fields, yyjson_get_str(key), &member);
        if (!f)
            return fail_setup(e, "unknown key '%.80s'", yyjson_get_str(key));
        if (!yyjson_is_null(value))
            TRY(store(f, value, f->name, member, e));
    }
    return check_required(fields, object, e);
}

bool schema_set(const struct field *fields, const char *name, const char *text, const char *label,
                void *target, struct err *e)
{
    const struct field *f = find(fields, name, &target);
    if (!f)
        abort();
    if (f->type == FIELD_TEXT) {
        *(const char **)target = text;
        return true;
    }
    if (f->type == FIELD_CHOICE)
        return store_choice(f, text, label, target, e);
    SCOPED(free_scoped) char *literal = text_format("%s%s", *text == '.' ? "0" : "", text);
    SCOPED(json_free) yyjson_doc *doc = yyjson_read(literal, strlen(literal), 0);
    return store(f, yyjson_doc_get_root(doc), label, target, e);
}

void schema_write(const struct field *fields, const void *source, struct node object)
{
    for (const struct field *f = fields; f->type != FIELD_END; f++) {
        const void *member = (const char *)source + f->offset;
        if (f->type == FIELD_GROUP)
            schema_write(f->group, member, object);
        else if (f->type == FIELD_CHOICE)
            put_text(object, f->name, f->choices[*(const int *)member]);
        else if (f->type == FIELD_INT)
            put_int(object, f->name, *(const int64_t *)member);
        else if (f->type == FIELD_REAL)
            put_real(object, f->name, *(const double *)member);
        else if (f->type == FIELD_BOOL)
            put_bool(object, f->name, *(const bool *)member);
        else if (f->type == FIELD_TEXT && *(const char *const *)member)
            put_text(object, f->name, *(const char *const *)member);
        else if (f->type != FIELD_TEXT && *(yyjson_val *const *)member)
            put_copy(object, f->name, *(yyjson_val *const *)member);
    }
}
