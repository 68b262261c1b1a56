#include "engine/roles.h"

bool role_chat(struct channel *channel, yyjson_val *plan, struct err *e)
{
    (void)channel, (void)plan;
    return fail(e, "chat is not built yet");
}
