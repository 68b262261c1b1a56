/* The one reader of settings and messages: a table says which keys an object may have. */
#pragma once

#include "base/json.h"

enum field_type {
    FIELD_END,
    FIELD_TEXT,   /* const char *, borrowed from the document */
    FIELD_CHOICE, /* int: the index in `choices`, matched in any letter case */
    FIELD_INT,    /* int64_t, from `min` to `max` */
    FIELD_REAL,   /* double, from `min` to `max` */
    FIELD_BOOL,   /* bool */
    FIELD_ARRAY,  /* yyjson_val *, borrowed */
    FIELD_OBJECT, /* yyjson_val *, borrowed */
    FIELD_GROUP,  /* a struct whose fields, `group`, are keys of this same object */
};

/* A table ends with { 0 }. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    bool required;
    int64_t min, max;
    const char *const *choices; /* ends with NULL */
    const struct field *group;
};

#define FIELD(owner, member, kind)                                                                 \
    .name = #member, .type = (kind), .offset = offsetof(owner, member)

/* Sets the members of `target` that `object` has, so several objects can be layered. A null is as
 * good as an absent key. An unknown key or a wrong value is a set-up failure that names the key. */
MUST bool schema_read(const struct field *fields, yyjson_val *object, void *target, struct err *e);
bool schema_has(const struct field *fields, const char *name);
/* Sets one member from the text of a command-line flag, which is borrowed. `label` is for errors.
 */
MUST bool schema_set(const struct field *fields, const char *name, const char *text,
                     const char *label, void *target, struct err *e);
/* The reverse of schema_read(). NULL texts, arrays and objects are left out. */
void schema_write(const struct field *fields, const void *source, struct node object);
