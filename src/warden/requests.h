/* The Landlock tier's system calls that only the warden can judge. A linker must be able to make
 * its output executable, yet no mode or time outside the stage may change, so the warden makes
 * those changes itself. New process groups are allowed only while it listens, so that it can kill
 * them all. On older kernels it also checks where a signal goes.
 *
 * A signal can interrupt a call that waits here, so fork() must not: shells do not retry it. */
#pragma once

#include "warden/warden.h"

/* Call it when the listener is readable. */
void requests_answer(const struct job *job, int listener);
