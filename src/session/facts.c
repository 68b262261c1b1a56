#include "session/facts.h"

#include "session/state.h"

void session_write_facts(const struct session *s, struct node out)
{
    put_text(out, "resolved_template", yyjson_get_str(engine_fact(&s->engine, "template")));
    put_int(out, "context_window", yyjson_get_sint(engine_fact(&s->engine, "window")));
}
