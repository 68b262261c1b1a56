#include "model/hub.h"

#include "model/digest.h"
#include "os/interrupt.h"

enum {
    PAGE_LIMIT = 16 << 20,
    MOST_PAGES = 50,
    MOST_REDIRECTS = 10,
    CONNECT_SECONDS = 30,
    STALL_SECONDS = 120,
    RECEIVE_BUFFER = 512 << 10,
};

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static size_t on_data(char *data, size_t unit, size_t n, void *context)
{
    const struct hub_request *request = context;
    struct slice s = { (const uint8_t *)data, unit * n };
    return request->sink(request->context, s, request->failure) ? s.n : 0;
}

static int on_tick(void *unused, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                   curl_off_t up)
{
    (void)unused, (void)down_total, (void)down, (void)up_total, (void)up;
    return interrupt_pending() != 0;
}

static bool fail_not_allowed(const struct hub *hub, long status, struct err *e)
{
    /* The hub answers 401 for a private repository and for one that does not exist. */
    return fail_setup(e,
                      "the hub refuses access to %s (HTTP %ld). Check the name; if it is gated or "
                      "private, accept its terms on its page and %s",
                      hub->repository, status,
                      hub->credentials ? "see that HF_TOKEN is valid and may read it"
                                       : "set HF_TOKEN to your access token");
}

bool hub_get(struct hub *hub, struct hub_request *request, struct err *e)
{
    long status = 0;
    request->failure = e;
    curl_easy_setopt(hub->curl, CURLOPT_URL, request->url);
    curl_easy_setopt(hub->curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)request->from);
    curl_easy_setopt(hub->curl, CURLOPT_WRITEDATA, request);
    request->code = curl_easy_perform(hub->curl);
    curl_easy_getinfo(hub->curl, CURLINFO_RESPONSE_CODE, &status);
    if (interrupt_pending())
        return fail_interrupted(e);
    if (request->code == CURLE_OK || request->code == CURLE_WRITE_ERROR) /* The sink said why. */
        return request->code == CURLE_OK;
    if (request->code != CURLE_HTTP_RETURNED_ERROR)
        return fail(e, "cannot fetch from the hub: %s",
                    hub->error[0] ? hub->error : curl_easy_strerror(request->code));
    if (status == 401 || status == 403)
        return fail_not_allowed(hub, status, e);
    if (status == 404)
        return fail_setup(e, "not found on the hub (HTTP 404): check the name %s", hub->repository);
    return fail(e, "the hub answered HTTP %ld; try again later", status);
}

/* libcurl drops this header when a redirect leads to another host, port or protocol. */
static bool add_token(struct hub *hub, struct err *e)
{
    struct slice token = slice_trim(slice_of(variable("HF_TOKEN", "")));
    for (size_t i = 0; i < token.n; i++)
        if (token.p[i] <= ' ' || token.p[i] > '~')
            return fail_setup(e, "HF_TOKEN holds a character that no token has");
    SCOPED(free_scoped)
    char *header = text_format("Authorization: Bearer %.*s", (int)token.n, token.p);
    hub->credentials = token.n ? must_have(curl_slist_append(NULL, header)) : NULL;
    curl_easy_setopt(hub->curl, CURLOPT_HTTPHEADER, hub->credentials);
    return true;
}

static bool prepare(struct hub *hub, struct err *e)
{
    struct slice endpoint = slice_trim(slice_of(variable("HF_ENDPOINT", "https://huggingface.co")));
    bool plain = slice_starts(endpoint, slice_of("http://"));
    if (!plain && !slice_starts(endpoint, slice_of("https://")))
        return fail_setup(e, "HF_ENDPOINT must start with https:// or http://");
    hub->endpoint =
        text_format("%.*s", (int)endpoint.n - (endpoint.p[endpoint.n - 1] == '/'), endpoint.p);
    CURL *curl = hub->curl = must_have(curl_easy_init());
    const char *authorities = variable("CURL_CA_BUNDLE", variable("SSL_CERT_FILE", NULL));
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tacet/" TACET_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, hub->error);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, plain ? "http,https" : "https");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return add_token(hub, e);
}

static bool gather(void *context, struct slice data, struct err *e)
{
    struct buf *text = context;
    buf_add(text, data);
    return text->n <= PAGE_LIMIT || fail(e, "the hub's answer is over %d MiB", PAGE_LIMIT >> 20);
}

static bool get_json(struct hub *hub, const char *url, yyjson_doc **out, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    return hub_get(hub, &(struct hub_request){ url, .sink = gather, .context = &text }, e) &&
           json_parse(buf_slice(&text), "the hub's answer", out, e);
}

static bool pin_commit(struct hub *hub, struct err *e)
{
    SCOPED(free_scoped) char *url = text_format("%s/api/models/%s", hub->endpoint, hub->repository);
    SCOPED(json_free) yyjson_doc *doc = NULL;
    TRY(get_json(hub, url, &doc, e));
    const char *commit = json_text(yyjson_doc_get_root(doc), "sha");
    const char *name = json_text(yyjson_doc_get_root(doc), "id");
    if (!digest_is_hex(commit, sizeof hub->commit - 1))
        return fail(e, "the hub names no commit for %s", hub->repository);
    memcpy(hub->commit, commit, sizeof hub->commit);
    if (name && strcasecmp(name, hub->repository) == 0)
        memcpy(hub->repository, name, strlen(name) + 1);
    return true;
}

static void add_files(struct hub *hub, yyjson_val *page)
{
    size_t i, n;
    yyjson_val *item;
    hub->files = must_have(
        reallocarray(hub->files, hub->file_count + yyjson_arr_size(page) + 1, sizeof *hub->files));
    yyjson_arr_foreach (page, i, n, item) {
        yyjson_val *large = yyjson_obj_get(item, "lfs");
        yyjson_val *content = yyjson_is_obj(large) ? large : item;
        if (yyjson_equals_str(yyjson_obj_get(item, "type"), "file") && json_text(item, "path"))
            hub->files[hub->file_count++] =
                (struct hub_file){ json_text(item, "path"), json_text(content, "oid"),
                                   content == large, (uint64_t)json_int(content, "size") };
    }
}

/* Only the query of the link to the next page is used, so that the token stays with the endpoint.
 */
static char *next_query(const struct hub *hub)
{
    struct curl_header *link = NULL;
    if (curl_easy_header(hub->curl, "Link", 0, CURLH_HEADER, -1, &link) != CURLHE_OK ||
        !strstr(link->value, "rel=\"next\"") || !strchr(link->value, '?'))
        return NULL;
    const char *query = strchr(link->value, '?');
    return must_have(strndup(query, strcspn(query, ">")));
}

static bool list_files(struct hub *hub, struct err *e)
{
    SCOPED(free_scoped) char *query = must_have(strdup("?recursive=true"));
    hub->pages = must_have(calloc(MOST_PAGES, sizeof(yyjson_doc *)));
    while (query) {
        if (hub->page_count == MOST_PAGES)
            return fail(e, "the list of files in %s has over %d pages", hub->repository,
                        MOST_PAGES);
        SCOPED(free_scoped)
        char *url = text_format("%s/api/models/%s/tree/%s%s", hub->endpoint, hub->repository,
                                hub->commit, query);
        yyjson_doc **page = &hub->pages[hub->page_count++];
        TRY(get_json(hub, url, page, e));
        add_files(hub, yyjson_doc_get_root(*page));
        free(query);
        query = next_query(hub);
    }
    return true;
}

bool hub_open(struct hub *hub, const char *repository, struct err *e)
{
    *hub = (struct hub){ .repository = must_have(strdup(repository)) };
    return prepare(hub, e) && pin_commit(hub, e) && list_files(hub, e);
}

void hub_close(struct hub *hub)
{
    for (size_t i = 0; i < hub->page_count; i++)
        json_free(&hub->pages[i]);
    curl_easy_cleanup(hub->curl);
    curl_slist_free_all(hub->credentials);
    free(hub->pages);
    free(hub->files);
    free(hub->endpoint);
    free(hub->repository);
    *hub = (struct hub){ 0 };
}

const struct hub_file *hub_find(const struct hub *hub, const char *path)
{
    for (size_t i = 0; i < hub->file_count; i++)
        if (strcmp(hub->files[i].path, path) == 0)
            return &hub->files[i];
    return NULL;
}

bool hub_local_path(const struct hub *hub, const struct hub_file *file, const char *folder,
                    char **path, struct err *e)
{
    if (file->hash && file->hash[0] == '*') /* How it lists a gated file to outsiders. */
        return fail_not_allowed(hub, 401, e);
    if (!digest_is_hex(file->hash, file->large ? 64 : 40) || file->size > INT64_MAX >> 12)
        return fail(e, "the hub lists %.200s without a sound hash and size", file->path);
    *path = text_format("%s/%s", folder, file->hash);
    return true;
}
