/* The files of the browser UI. web/embed.ts writes the table. */
#pragma once

#include "http/http.h"

/* Ends with { 0 }. */
extern const struct asset assets[];
