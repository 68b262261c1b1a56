/* Clocks and identifiers. */
#pragma once

#include <stdint.h>

/* Microseconds on a clock that never jumps. */
int64_t monotonic_us(void);
/* Milliseconds since 1970. */
int64_t wall_ms(void);

/* RFC 3339, in UTC, with milliseconds. */
struct timestamp {
    char text[40];
};
struct timestamp timestamp_of(int64_t ms);

/* Version 4, in lower case. */
struct uuid {
    char text[37];
};
struct uuid uuid_new(void);
struct uuid uuid_of(const uint8_t random[16]);
