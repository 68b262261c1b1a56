/* The context API, the bindings and the evorule plugin, which `serve` and `proxy` both offer.
 * docs/openapi.yaml describes them. Their context is a struct proxy. */
#pragma once

#include "http/http.h"
#include "proxy/proxy.h"

extern const struct route api_routes[];

typedef bool api_handler(struct request *request, struct err *e);
api_handler api_bindings, api_bind, api_unbind;
api_handler plugin_manifest, plugin_health, plugin_services, plugin_call;

/* Appends the `session_id` or `session` of a request, if it has one. */
MUST bool api_read_session(yyjson_val *object, struct buf *out, struct err *e);

/* What the plugin's services share with the routes. `session` is an id, a prefix of one, or the
 * name that a client of this proxy gave. */
MUST bool api_put_health(struct proxy *proxy, const char *session, struct node out, struct err *e);
void api_put_verdict(struct proxy *proxy, struct node out);
/* `session` may be NULL for all. */
MUST bool api_put_reconciliation(struct proxy *proxy, const char *session, struct node out,
                                 struct err *e);
