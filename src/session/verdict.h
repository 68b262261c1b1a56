/* What the measurements of an ending add up to. */
#pragma once

#include "session/ending.h"

enum verdict { VERDICT_VERIFIED, VERDICT_PARTIAL, VERDICT_FAILED };
extern const char *const verdict_names[];

/* Appends to the array `reasons` a sentence for each thing that stands against `verified`. */
enum verdict verdict_of(const struct ending *ending, struct node reasons);
/* The sentences of "residual_risk". */
void verdict_add_risks(const struct ending *ending, bool in_arguments, struct buf *out);
/* Fails, with the reason, if the verdict of a report is `failed`. */
MUST bool verdict_stands(yyjson_val *report, struct err *e);
