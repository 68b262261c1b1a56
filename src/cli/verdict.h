/* Telling the user how something ended. */
#pragma once

#include "base/json.h"

/* One line, or with `verbose` a summary. Says whether the verdict is short of failed. */
bool tell_verdict(yyjson_val *report, bool verbose);
