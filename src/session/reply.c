#include "session/reply.h"

bool whole_answer_add(void *whole, bool is_reasoning, struct slice text, struct err *e)
{
    (void)e;
    struct whole_answer *w = whole;
    buf_add(is_reasoning ? &w->reasoning : &w->answer, text);
    return true;
}

void whole_answer_free(struct whole_answer *whole)
{
    buf_free(&whole->answer);
    buf_free(&whole->reasoning);
}

void reply_write_answer(const struct whole_answer *whole, struct session *session, struct node half)
{
    put_slice(half, "stdout", buf_slice(&whole->answer));
    put_bool(half, "truncated", whole->was_cut);
    if (whole->reasoning.n)
        put_slice(half, "reasoning", buf_slice(&whole->reasoning));
    if (grounding_is_on(session_grounding(session)))
        grounding_write_sources(session_grounding(session), half);
}

void reply_write_outcome(const char *failure, yyjson_val *report, struct node half)
{
    put_bool(half, "success", !failure);
    put_text(half, "stderr", failure ? failure : "");
    put_copy(half, "report", report);
}
