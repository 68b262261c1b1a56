/* Results go to standard output and everything else to standard error. Nothing passes through
 * stdio, whose buffers are not wiped, and text is made inert before it reaches a terminal. */
#pragma once

#include "base/json.h"
#include "base/stamp.h"
#include "base/watcher.h"

enum tone { TONE_PLAIN, TONE_DIM, TONE_GOOD, TONE_WARNING, TONE_BAD };

/* These fail when the reader has gone, or when a caught signal arrives while it is not reading. */
MUST bool out_text(struct slice text, struct err *e);
MUST PRINTF(2, 3) bool out_format(struct err *e, const char *format, ...);
/* The value and a line feed. */
MUST bool out_json(struct node value, bool pretty, struct err *e);
/* `rows` has a line for each row, the heading first, with tabs between the cells. */
MUST bool out_table(const struct buf *rows, struct err *e);
/* Appends `text` without the tabs and line feeds that would start new cells, and then `after`. */
void add_cell(struct buf *rows, struct slice text, const char *after);
struct timestamp time_cell(const char *rfc3339);
/* For long listings: writes and empties `text` once it is worth a write. */
MUST bool out_when_full(struct buf *text, struct err *e);

/* To standard error, as it is. */
void tell_text(enum tone tone, struct slice text);
/* A line to standard error. */
PRINTF(2, 3) void tell(enum tone tone, const char *format, ...);
/* Draws a bar on standard error if that is a terminal; often enough, however often it is called. */
void progress_show(const char *label, uint64_t done, uint64_t total, bool counts_bytes);
extern const struct watcher progress_bar;
/* Removes the bar. Any other output does so too. */
void progress_clear(void);
