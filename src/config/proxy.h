/* The proxy's keys in the config file. */
#pragma once

#include "base/schema.h"

enum { UPSTREAM_NAME_LIMIT = 64, MOST_WINDOW = 1 << 30 };

struct proxy_settings {
    yyjson_val *upstreams;       /* from names to URLs; may be NULL */
    yyjson_val *context_windows; /* from the start of a model's name to tokens; may be NULL */
    int64_t proxy_timeout_seconds;
};

extern const struct proxy_settings default_proxy_settings;
extern const struct field proxy_settings_fields[];
/* Checks what is in the two tables. */
MUST bool proxy_settings_check(const struct proxy_settings *settings, struct err *e);

struct base_url {
    bool is_tls;
    char authority[272], host[256], port[6];
    char path[1024]; /* without a slash at the end */
};

/* An error never quotes the URL, which might hold a key. */
MUST bool base_url_read(struct slice text, struct base_url *out, struct err *e);
