/* What a model writes: a line with a verb and, for an edit, raw text below it. The controller's own
 * JSON is taken too. */
#pragma once

#include "agent/action.h"

/* What a model is told of that form. */
extern const char reply_help_reading[], reply_help_editing[];

/* `allows_prose` takes a reply that starts with no action as the summary of `complete`. The error
 * is a correction for the model. */
MUST bool reply_parse(struct slice reply, bool allows_prose, struct action *out, struct err *e);
/* Whether a reply that is still coming has all of its action. */
bool reply_is_whole(struct slice reply);

/* Lists of texts. With no paths, any will do. */
struct choices {
    struct buf readable, editable, recipes;
    bool may_edit, may_complete;
};

/* Appends the GBNF of a first line. */
void reply_add_grammar(const struct choices *choices, struct buf *out);
/* Appends `text` between fences that it does not hold. */
void reply_add_fenced(const char *path, struct slice text, struct buf *out);
/* "python", or "" if unknown. */
const char *language_of(const char *path);
