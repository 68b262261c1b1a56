/* The Landlock tier's system calls that only the warden can judge. A linker must be able to make
 * its output executable, yet no mode or time outside the stage may change, so the warden makes
 * those changes itself. It also counts new processes and, on older kernels, checks where a signal
 * goes. */
#pragma once

#include "warden/warden.h"

/* Set the first two members, and leave the last as 0. */
struct requests {
    const struct job *job;
    int listener;
    int64_t tasks_at_most; /* as last counted, and those allowed since */
};

/* Call it when the listener is readable. */
void requests_answer(struct requests *r);
