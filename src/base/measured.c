#include "base/measured.h"

void put_unmeasured(struct node parent, const char *key, const char *reason)
{
    struct node value = put_object(parent, key);
    put_text(value, "status", "not_measured");
    put_text(value, "reason", reason);
}

void put_bytes(struct node parent, const char *key, int64_t bytes, const char *why_not)
{
    if (bytes < 0)
        put_unmeasured(parent, key, why_not);
    else
        put_int(parent, key, bytes);
}
