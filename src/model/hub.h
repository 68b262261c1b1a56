/* A client for one repository of the Hugging Face hub, or of the server that HF_ENDPOINT names. */
#pragma once

#include <curl/curl.h>

#include "model/jobs.h"

/* As the hub lists it. Only `path` is known to be there: hub_download() checks the rest. */
struct hub_file {
    const char *path;
    const char *hash; /* SHA-256 if `large`, else git's blob id */
    bool large;
    uint64_t size;
};

/* Starts as { 0 }. */
struct hub {
    char *repository; /* in the hub's own letter case */
    char commit[41];  /* everything is listed and fetched at this one */
    struct hub_file *files;
    size_t file_count;
    /* The rest is private to hub.c and download.c. */
    CURL *curl;
    char *endpoint;
    struct curl_slist *credentials;
    char error[CURL_ERROR_SIZE];
    yyjson_doc **pages;
    size_t page_count;
};

/* Lists the latest commit of `repository`, "owner/name". Call hub_close() after a failure too. */
MUST bool hub_open(struct hub *hub, const char *repository, struct err *e);
void hub_close(struct hub *hub);
const struct hub_file *hub_find(const struct hub *hub, const char *path);
/* Where in `folder` a file's download lies: it is named by its hash, never by what the hub calls
 * it.
 * `*path` is for the caller to free. */
MUST bool hub_local_path(const struct hub *hub, const struct hub_file *file, const char *folder,
                         char **path, struct err *e);
/* Completes whatever is already at `path`, and checks the hash. A failure leaves what can be
 * resumed. */
MUST bool hub_download(struct hub *hub, const struct hub_file *file, const char *path,
                       const struct progress *progress, struct err *e);

/* For download.c: one GET. `sink` returns false to stop it. */
struct hub_request {
    const char *url;
    uint64_t from;
    bool (*sink)(void *context, struct slice data, struct err *e);
    void *context;
    /* Set by hub_get(). */
    CURLcode code;
    struct err *failure;
};
MUST bool hub_get(struct hub *hub, struct hub_request *request, struct err *e);
