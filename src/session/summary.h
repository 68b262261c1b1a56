/* A report, for people. */
#pragma once

#include "base/json.h"

/* One line, without a line feed. */
void summary_add_verdict(yyjson_val *report, struct buf *out);
/* What was stored, kept, deleted and done, and what risk remains. */
void summary_add(yyjson_val *report, struct buf *out);
void summary_add_corpus(yyjson_val *report, struct buf *out);
