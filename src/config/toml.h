#pragma once

#include "base/json.h"

/* Reads TOML as the JSON that schema_read() takes. A syntax error names its line. */
MUST bool toml_parse(struct slice text, yyjson_doc **out, struct err *e);
