/* Model calls as OpenTelemetry spans, in OTLP/JSON, with the attribute names for generative AI. */
#pragma once

#include "base/json.h"

/* Makes `request` an ExportTraceServiceRequest, and returns its list of spans. */
struct node otlp_begin(struct node request);
/* `call` is as in calls.h. Its session is the trace. */
void otlp_add_span(struct node spans, yyjson_val *call);
