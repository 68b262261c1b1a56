#include "config/proxy.h"

#include <strings.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

const struct proxy_settings default_proxy_settings = { .proxy_timeout_seconds = 900 };

const struct field proxy_settings_fields[] = {
    { FIELD(struct proxy_settings, upstreams, FIELD_OBJECT) },
    { FIELD(struct proxy_settings, context_windows, FIELD_OBJECT) },
    { FIELD(struct proxy_settings, proxy_timeout_seconds, FIELD_INT), .min = 1, .max = 86400 },
    { 0 },
};

static bool read_authority(struct base_url *url, struct err *e)
{
    bool bracketed = url->authority[0] == '[';
    const char *host = url->authority + bracketed;
    size_t n = strspn(host, bracketed ? ALPHANUMERIC ":." : ALPHANUMERIC "-._");
    if (!n || n >= sizeof url->host || (bracketed && host[n] != ']'))
        return fail_setup(e, "it has no valid host");
    memcpy(url->host, host, n);
    const char *rest = host + n + bracketed;
    long port = url->is_tls ? 443 : 80;
    if (*rest)
        port = *rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]
                   ? strtol(rest + 1, NULL, 10)
                   : 0;
    if (port < 1 || port > UINT16_MAX)
        return fail_setup(e, "it has no valid host and port");
    snprintf(url->port, sizeof url->port, "%u", (uint16_t)port);
    return true;
}

bool base_url_read(struct slice text, struct base_url *out, struct err *e)
{
    text = slice_trim(text);
    *out = (struct base_url){ .is_tls = text.n > 8 && !strncasecmp((char *)text.p, "https://", 8) };
    if (!out->is_tls && (text.n < 7 || strncasecmp((const char *)text.p, "http://", 7) != 0))
        return fail_setup(e, "it must start with http:// or https://");
    text = slice_from(text, 7 + out->is_tls);
    for (size_t i = 0; i < text.n; i++)
        if (text.p[i] <= ' ' || text.p[i] > '~' || text.p[i] == '?' || text.p[i] == '#')
            return fail_setup(e, "it must be ASCII, with no space, query or fragment");
    struct slice authority = { text.p, slice_find(text, slice_of("/")) };
    struct slice path = slice_from(text, authority.n);
    while (path.n && path.p[path.n - 1] == '/')
        path.n--;
    if (slice_find(authority, slice_of("@")) < authority.n)
        return fail_setup(e, "it must have no user or password; the client sends its own key");
    if (authority.n >= sizeof out->authority || path.n >= sizeof out->path)
        return fail_setup(e, "it is too long");
    memcpy(out->authority, authority.p, authority.n);
    memcpy(out->path, path.p, path.n);
    return read_authority(out, e);
}

static bool check_upstream(yyjson_val *all, yyjson_val *key, struct err *e)
{
    const char *name = yyjson_get_str(key);
    size_t n = yyjson_get_len(key), i, count;
    yyjson_val *other, *value;
    if (!n || n > UPSTREAM_NAME_LIMIT || strspn(name, ALPHANUMERIC "-_") != n)
        return fail_setup(e, "a name in upstreams must be 1 to %d letters, digits, - and _",
                          UPSTREAM_NAME_LIMIT);
    yyjson_obj_foreach (all, i, count, other, value)
        if (other < key && !strcasecmp(yyjson_get_str(other), name))
            return fail_setup(e, "two upstreams have the name '%s'", name);
    return base_url_read(json_slice(all, name), &(struct base_url){ 0 }, e) ||
           fail_within(e, "the URL of upstreams.%s", name);
}

bool proxy_settings_check(const struct proxy_settings *settings, struct err *e)
{
    enum { MOST_UPSTREAMS = 256 };
    size_t i, n;
    yyjson_val *key, *value;
    if (yyjson_obj_size(settings->upstreams) > MOST_UPSTREAMS)
        return fail_setup(e, "there are more than %d upstreams", MOST_UPSTREAMS);
    yyjson_obj_foreach (settings->upstreams, i, n, key, value)
        TRY(check_upstream(settings->upstreams, key, e));
    yyjson_obj_foreach (settings->context_windows, i, n, key, value)
        if (yyjson_get_sint(value) < 1 || yyjson_get_sint(value) > MOST_WINDOW)
            return fail_setup(e, "context_windows: '%.80s' must be a whole number from 1 to %d%s",
                              yyjson_get_str(key), MOST_WINDOW,
                              yyjson_is_obj(value) ? "; put a name with a dot in quotes" : "");
    return true;
}
