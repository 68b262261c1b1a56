/* What a reply says of itself: its usage, and how it ended. */
#pragma once

#include "proxy/protocol.h"

struct answer {
    int64_t input_tokens, cached_tokens, output_tokens; /* negative if it does not say */
    int64_t prompt_us, generation_us;                   /* likewise */
    struct label finish_reason, id;                     /* empty if it does not say */
    bool is_known;                                      /* some of it is of the protocol */
    bool is_finished; /* it came to the end that the protocol has */
    bool was_cut, has_error;
};

struct answer answer_read(enum protocol protocol, struct slice body);
