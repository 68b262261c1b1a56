/* Short forms of the yyjson calls that are made everywhere. */
#pragma once

#include <yyjson.h>

#include "base/bytes.h"

/* `what` names the text in errors. */
MUST bool json_parse(struct slice text, const char *what, yyjson_doc **out, struct err *e);
void json_free(yyjson_doc **doc);
/* A member of an object. A missing one, or one of another type, reads as NULL, empty, 0 or false.
 */
const char *json_text(yyjson_val *object, const char *key);
struct slice json_slice(yyjson_val *object, const char *key);
int64_t json_int(yyjson_val *object, const char *key);
bool json_bool(yyjson_val *object, const char *key);

/* An object or array under construction, with the document that owns it. */
struct node {
    yyjson_mut_doc *doc;
    yyjson_mut_val *value;
};

/* A new document whose root is an object; node_free() takes that root. */
struct node node_new(void);
/* A new document that starts as a copy of `value`. */
struct node node_copy_of(yyjson_val *value);
void node_free(struct node *root);

/* Each sets `key` in an object, replacing what was there, or appends to an array when `key` is
 * NULL. Keys and values are copied. */
struct node put_object(struct node parent, const char *key);
struct node put_array(struct node parent, const char *key);
void put_text(struct node parent, const char *key, const char *text_or_null);
void put_slice(struct node parent, const char *key, struct slice text);
PRINTF(3, 4) void put_format(struct node parent, const char *key, const char *format, ...);
/* An array with a text for each line. */
void put_lines(struct node parent, const char *key, struct slice lines);
/* The same for each text of a buf_add_listed(). It returns the array. */
struct node put_listed(struct node parent, const char *key, const struct buf *list);
void put_int(struct node parent, const char *key, int64_t value);
void put_real(struct node parent, const char *key, double value);
void put_bool(struct node parent, const char *key, bool value);
void put_null(struct node parent, const char *key);
void put_copy(struct node parent, const char *key, yyjson_val *value_or_null);
void put_node(struct node parent, const char *key, struct node value);
/* Copies each member of an object. */
void put_members(struct node parent, struct node object);

/* Appends the text, with U+FFFD for bytes that are not UTF-8. */
void node_write(struct node node, bool pretty, struct buf *out);
/* Appends one of two objects, neither empty, so that together they read as one, and a line feed. */
void node_write_half(struct node half, bool is_first, struct buf *out);
/* A read-only copy, for json_free(). */
yyjson_doc *node_freeze(struct node node);
