#include "server/assets.h"

#include "server/routes.h"

bool route_asset(struct request *r, struct err *e)
{
    SCOPED(free_scoped)
    char *path = r->route->variant ? text_format("assets/%s", r->id) : text_format("index.html");
    for (const struct asset *asset = assets; asset->path && !r->asset; asset++)
        r->asset = strcmp(asset->path, path) ? NULL : asset;
    return r->asset || fail_unknown(e, "there is no such path");
}
