#include "proxy/upstreams.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "http/access.h"

static const struct provider {
    const char *name, *url;
    const char *variables[2];
    const char *version; /* what its clients expect a base URL to end with */
} providers[] = {
    { "openai", "https://api.openai.com", { "OPENAI_BASE_URL", "OPENAI_API_BASE" }, "/v1" },
    { "anthropic",
      "https://api.anthropic.com",
      { "ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE" },
      "" },
    { "gemini", "https://generativelanguage.googleapis.com", { "GOOGLE_GEMINI_BASE_URL" }, "" },
    { "deepseek", "https://api.deepseek.com", { "DEEPSEEK_BASE_URL", "DEEPSEEK_API_BASE" }, "" },
    { "ollama", "http://127.0.0.1:11434", { "OLLAMA_HOST", "OLLAMA_API_BASE" }, "" },
};

static struct upstream *find(const struct buf *all, struct slice name)
{
    for (size_t i = 0; i < BUF_COUNT(all, struct upstream); i++) {
        struct upstream *u = &BUF_ITEMS(all, struct upstream)[i];
        if (!*u->name ||
            (strlen(u->name) == name.n && !strncasecmp(u->name, (const char *)name.p, name.n)))
            return u;
    }
    return NULL;
}

bool upstreams_set(struct buf *all, const char *name, const char *url, struct err *e)
{
    struct upstream made = { 0 }, *old = find(all, slice_of(name));
    for (size_t i = 0; name[i] && i < UPSTREAM_NAME_LIMIT; i++)
        made.name[i] = (char)tolower((unsigned char)name[i]);
    TRY(base_url_read(slice_of(url), &made.url, e));
    if (old)
        *old = made;
    else
        BUF_PUSH(all, made);
    return true;
}

void upstreams_add_named(struct buf *all, const struct config *config)
{
    size_t i, n;
    yyjson_val *name, *url;
    struct err never; /* The config has been checked. */
    for (i = 0; i < COUNT(providers); i++)
        (void)!upstreams_set(all, providers[i].name, providers[i].url, &never);
    yyjson_obj_foreach (config->proxy.upstreams, i, n, name, url)
        (void)!upstreams_set(all, yyjson_get_str(name), yyjson_get_str(url), &never);
}

const struct upstream *upstreams_route(const struct buf *all, struct slice *target)
{
    struct slice name = { target->p + 1, 0 };
    while (name.n + 1 < target->n && name.p[name.n] != '/' && name.p[name.n] != '?')
        name.n++;
    const struct upstream *found = find(all, name);
    if (found && *found->name)
        *target = slice_from(*target, name.n + 1);
    return found;
}

bool upstreams_avoid(const struct buf *all, int port, struct err *e)
{
    for (size_t i = 0; i < BUF_COUNT(all, struct upstream); i++) {
        const struct base_url *url = &BUF_ITEMS(all, struct upstream)[i].url;
        if (strtol(url->port, NULL, 10) == port &&
            (access_is_loopback(url->authority) || !strcmp(url->host, "0.0.0.0")))
            return fail_setup(e, "the upstream %s is the proxy itself", url->authority);
    }
    return true;
}

void upstream_add_target(const struct upstream *u, struct slice target, struct buf *out)
{
    const char *last = strrchr(u->url.path, '/');
    size_t start = out->n;
    /* People give both the client and the proxy a base URL that ends in /v1. */
    if (last && last[1] == 'v' && isdigit((unsigned char)last[2]) &&
        slice_starts(target, slice_of(last)) &&
        slice_starts(slice_from(target, strlen(last)), slice_of("/")))
        target = slice_from(target, strlen(last));
    buf_add_text(out, u->url.path);
    if (out->n == start && !slice_starts(target, slice_of("/")))
        buf_add_text(out, "/");
    buf_add(out, target);
}

static const char *variable_of(const struct provider *p)
{
    for (size_t i = 0; i < COUNT(p->variables) && p->variables[i]; i++)
        if (slice_trim(slice_of(getenv(p->variables[i]))).n)
            return p->variables[i];
    return NULL;
}

/* OLLAMA_HOST may lack its scheme, its host and its port. */
static char *url_in(const char *variable)
{
    const char *value = getenv(variable);
    value = value ? value : "";
    if (strstr(value, "://") || strcmp(variable, "OLLAMA_HOST") != 0)
        return text_format("%s", value);
    int n = (int)strcspn(value, "/");
    const char *colon = memrchr(value, ':', (size_t)n);
    return text_format("http://%s%.*s%s%s", *value == ':' ? "127.0.0.1" : "", n, value,
                       colon && value[n - 1] != ']' ? "" : ":11434", value + n);
}

bool upstreams_follow_environment(struct buf *all, struct err *e)
{
    for (const struct provider *p = providers; p < providers + COUNT(providers); p++) {
        const char *variable = variable_of(p);
        SCOPED(free_scoped) char *url = variable ? url_in(variable) : NULL;
        if (url && !upstreams_set(all, p->name, url, e))
            return fail_within(e, "%s", variable);
    }
    return true;
}

static void set(struct buf *environment, const char *name, const char *value)
{
    char *entry = text_format("%s=%s", name, value);
    BUF_PUSH(environment, entry);
}

static bool is_set(const struct buf *environment, size_t count, const char *entry)
{
    for (size_t i = 0; i < count; i++)
        if (!strncmp(BUF_ITEMS(environment, char *)[i], entry, strcspn(entry, "=") + 1))
            return true;
    return false;
}

struct buf upstreams_environment(const struct buf *all, int port)
{
    struct buf environment = { 0 };
    for (const struct provider *p = providers; p < providers + COUNT(providers); p++) {
        const struct upstream *u = find(all, slice_of(p->name));
        bool is_base = *u->url.path || (*u->name && variable_of(p));
        SCOPED(free_scoped)
        char *url = text_format("http://127.0.0.1:%d%s%s%s", port, *u->name ? "/" : "", u->name,
                                is_base ? "" : p->version);
        for (size_t i = 0; i < COUNT(p->variables) && p->variables[i]; i++)
            set(&environment, p->variables[i], url);
    }
    /* Or a client would ask the company's HTTP proxy for this one. */
    const char *given = getenv("no_proxy") ? getenv("no_proxy") : getenv("NO_PROXY");
    if (!given || strcmp(given, "*") != 0) {
        SCOPED(free_scoped)
        char *list = text_format("127.0.0.1%s%s", given ? "," : "", given ? given : "");
        set(&environment, "no_proxy", list);
        set(&environment, "NO_PROXY", list);
    }
    size_t ours = BUF_COUNT(&environment, char *);
    for (char **entry = environ; *entry; entry++) {
        char *copy = is_set(&environment, ours, *entry) ? NULL : text_format("%s", *entry);
        if (copy)
            BUF_PUSH(&environment, copy);
    }
    BUF_PUSH(&environment, (char *){ NULL });
    return environment;
}

void upstreams_environment_free(struct buf *environment)
{
    for (char **entry = BUF_ITEMS(environment, char *); *entry; entry++)
        free(*entry);
    buf_free(environment);
}
