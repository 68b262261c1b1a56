/* cmocka, and repeatable random input. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#undef fail /* cmocka's; tacet has its own */

#include "base/bytes.h"

static inline size_t random_below(size_t limit)
{
    return (size_t)lrand48() % limit;
}
