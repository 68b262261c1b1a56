/* Reading the bodies of OpenAI's API. */
#pragma once

#include "base/schema.h"

/* As schema_read(), for parameters that are honoured. Of the others, one that cannot change the
 * answer is passed over, as is one at its neutral value; the rest are refused by name. `*kept`, for
 * json_free(), owns the texts. `loose` names those that the caller reads itself, and ends with
 * NULL. */
MUST bool openai_read(yyjson_val *body, const struct field *fields, const char *const *loose,
                      void *target, yyjson_doc **kept, struct err *e);
/* Returns false. */
bool openai_refuse(const char *parameter, struct err *e);
void openai_put_error(unsigned status, const char *message, struct node reply);
