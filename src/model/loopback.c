#include "model/loopback.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static void url_free(CURLU **url)
{
    curl_url_cleanup(*url);
}

static void part_free(char **part)
{
    curl_free(*part);
}

bool loopback_address(const char *given, const char *port, const char *path, char **out,
                      struct err *e)
{
    bool has_scheme = strstr(given, "://");
    SCOPED(free_scoped)
    char *whole =
        text_format("%s%s%s", has_scheme ? "" : "http://", *given == ':' ? "127.0.0.1" : "", given);
    SCOPED(url_free) CURLU *url = must_have(curl_url());
    SCOPED(part_free) char *scheme = NULL, *host = NULL, *own_port = NULL, *own_path = NULL;
    struct in_addr v4;
    if (curl_url_set(url, CURLUPART_URL, whole, 0) ||
        curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) ||
        curl_url_get(url, CURLUPART_HOST, &host, 0) ||
        curl_url_get(url, CURLUPART_PATH, &own_path, 0) ||
        strncmp(scheme, "http", strlen("http")) != 0)
        return fail_setup(e, "the model's endpoint is not an http:// address");
    /* OLLAMA_HOST is also where its server listens, and 0.0.0.0 then means this machine. curl never
     * looks "localhost" up. */
    const char *name = port && !strcmp(host, "0.0.0.0") ? "127.0.0.1" : host;
    if (strcasecmp(name, "localhost") != 0 && strcmp(name, "[::1]") != 0 &&
        (inet_pton(AF_INET, name, &v4) != 1 ||
         ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET))
        return fail_setup(e, "the model's endpoint must be loopback, and %.100s is not", host);
    port = !curl_url_get(url, CURLUPART_PORT, &own_port, 0) ? own_port : has_scheme ? NULL : port;
    int n = (int)strlen(own_path) - (own_path[strlen(own_path) - 1] == '/');
    *out = text_format("%s://%s%s%s%.*s%s", scheme, name, port ? ":" : "", port ? port : "", n,
                       own_path, n ? "" : path);
    return true;
}

struct receiving {
    const struct loopback_call *call;
    struct buf *body;
};

static size_t on_data(char *data, size_t unit, size_t n, void *context)
{
    const struct receiving *r = context;
    buf_add(r->body, (struct slice){ (const uint8_t *)data, unit * n });
    return r->body->n <= r->call->most_bytes ? unit * n : 0;
}

static int on_tick(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                   curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    return fd_is_readable(((const struct receiving *)context)->call->wake);
}

bool loopback_call(const struct loopback_call *call, long *status, struct buf *body, struct err *e)
{
    struct receiving receiving = { call, body };
    CURL *curl = must_have(curl_easy_init());
    struct curl_slist *headers =
        must_have(curl_slist_append(NULL, "Content-Type: application/json"));
    headers = must_have(curl_slist_append(headers, "Expect:"));
    curl_easy_setopt(curl, CURLOPT_URL, call->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)call->timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiving);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &receiving);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (call->key) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, call->key);
    }
    if (call->json.n) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->json.n);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->json.p);
    }
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail_interrupted(e);
    if (code == CURLE_WRITE_ERROR)
        return fail(e, "the reply is larger than %s (model.max_response_bytes)",
                    size_text(call->most_bytes).text);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return fail(e, "no reply within %d seconds (model.request_timeout_seconds)",
                    (int)call->timeout_seconds);
    return code == CURLE_OK || fail(e, "%s", curl_easy_strerror(code));
}
