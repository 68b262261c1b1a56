#include "base/json.h"

#include <stdarg.h>

#include "base/text.h"

bool json_parse(struct slice text, const char *what, yyjson_doc **out, struct err *e)
{
    yyjson_read_err error;
    *out = yyjson_read_opts((char *)text.p, text.n, 0, NULL, &error);
    return *out || fail(e, "%s is not JSON: %s at byte %zu", what, error.msg, error.pos);
}

void json_free(yyjson_doc **doc)
{
    yyjson_doc_free(*doc);
    *doc = NULL;
}

const char *json_text(yyjson_val *object, const char *key)
{
    return yyjson_get_str(yyjson_obj_get(object, key));
}

struct slice json_slice(yyjson_val *object, const char *key)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    if (!yyjson_is_str(value))
        return slice_of("");
    return (struct slice){ (const uint8_t *)yyjson_get_str(value), yyjson_get_len(value) };
}

int64_t json_int(yyjson_val *object, const char *key)
{
    return yyjson_get_sint(yyjson_obj_get(object, key));
}

bool json_bool(yyjson_val *object, const char *key)
{
    return yyjson_get_bool(yyjson_obj_get(object, key));
}

struct node node_copy_of(yyjson_val *value)
{
    yyjson_mut_doc *doc = must_have(yyjson_mut_doc_new(NULL));
    struct node root = { doc, value ? yyjson_val_mut_copy(doc, value) : yyjson_mut_obj(doc) };
    yyjson_mut_doc_set_root(doc, must_have(root.value));
    return root;
}

struct node node_new(void)
{
    return node_copy_of(NULL);
}

void node_free(struct node *root)
{
    yyjson_mut_doc_free(root->doc);
    *root = (struct node){ 0 };
}

static struct node put(struct node parent, const char *key, yyjson_mut_val *value)
{
    must_have(value);
    if (key)
        yyjson_mut_obj_put(parent.value, must_have(yyjson_mut_strcpy(parent.doc, key)), value);
    else
        yyjson_mut_arr_append(parent.value, value);
    return (struct node){ parent.doc, value };
}

struct node put_object(struct node parent, const char *key)
{
    return put(parent, key, yyjson_mut_obj(parent.doc));
}

struct node put_array(struct node parent, const char *key)
{
    return put(parent, key, yyjson_mut_arr(parent.doc));
}

void put_text(struct node parent, const char *key, const char *text_or_null)
{
    if (text_or_null)
        put_slice(parent, key, slice_of(text_or_null));
    else
        put_null(parent, key);
}

void put_slice(struct node parent, const char *key, struct slice text)
{
    put(parent, key, yyjson_mut_strncpy(parent.doc, text.n ? (const char *)text.p : "", text.n));
}

void put_format(struct node parent, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *text = text_format_list(format, args);
    va_end(args);
    put_text(parent, key, text);
}

void put_lines(struct node parent, const char *key, struct slice lines)
{
    struct node list = put_array(parent, key);
    for (struct slice line; take_line(&lines, &line);)
        put_slice(list, NULL, line);
}

struct node put_listed(struct node parent, const char *key, const struct buf *list)
{
    struct node array = put_array(parent, key);
    for (const char *text = NULL; (text = buf_next_listed(list, text));)
        put_text(array, NULL, text);
    return array;
}

void put_int(struct node parent, const char *key, int64_t value)
{
    put(parent, key, yyjson_mut_int(parent.doc, value));
}

void put_real(struct node parent, const char *key, double value)
{
    put(parent, key, yyjson_mut_real(parent.doc, value));
}

void put_bool(struct node parent, const char *key, bool value)
{
    put(parent, key, yyjson_mut_bool(parent.doc, value));
}

void put_null(struct node parent, const char *key)
{
    put(parent, key, yyjson_mut_null(parent.doc));
}

void put_copy(struct node parent, const char *key, yyjson_val *value_or_null)
{
    if (value_or_null)
        put(parent, key, yyjson_val_mut_copy(parent.doc, value_or_null));
    else
        put_null(parent, key);
}

void put_node(struct node parent, const char *key, struct node value)
{
    put(parent, key, yyjson_mut_val_mut_copy(parent.doc, value.value));
}

void node_write(struct node node, bool pretty, struct buf *out)
{
    yyjson_write_flag flags = YYJSON_WRITE_ALLOW_INVALID_UNICODE |
                              YYJSON_WRITE_INF_AND_NAN_AS_NULL |
                              (pretty ? YYJSON_WRITE_PRETTY_TWO_SPACES : 0);
    struct slice written = { 0 };
    SCOPED(free_scoped) char *text = must_have(yyjson_mut_val_write(node.value, flags, &written.n));
    written.p = (const uint8_t *)text;
    size_t valid = utf8_valid_prefix(written);
    buf_add(out, (struct slice){ written.p, valid });
    utf8_add_repaired(out, slice_from(written, valid));
}

yyjson_doc *node_freeze(struct node node)
{
    return must_have(yyjson_mut_val_imut_copy(node.value, NULL));
}

void put_members(struct node parent, struct node object)
{
    size_t i, n;
    yyjson_mut_val *key, *value;
    yyjson_mut_obj_foreach (object.value, i, n, key, value)
        put_node(parent, yyjson_mut_get_str(key), (struct node){ object.doc, value });
}

void node_write_half(struct node half, bool is_first, struct buf *out)
{
    size_t start = out->n;
    node_write(half, false, out);
    out->p[is_first ? out->n - 1 : start] = is_first ? ',' : ' ';
    buf_add_text(out, is_first ? "" : "\n");
}
