#include "base/stamp.h"

#include <sodium.h>
#include <stdio.h>
#include <time.h>

static int64_t microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t monotonic_us(void)
{
    return microseconds(CLOCK_MONOTONIC);
}

int64_t wall_ms(void)
{
    return microseconds(CLOCK_REALTIME) / 1000;
}

struct timestamp timestamp_of(int64_t ms)
{
    struct timestamp out;
    struct tm parts = { 0 };
    gmtime_r(&(time_t){ ms / 1000 }, &parts);
    size_t n = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + n, sizeof out.text - n, ".%03dZ", (int)(ms % 1000));
    return out;
}

struct uuid uuid_of(const uint8_t random[16])
{
    struct uuid out = { "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx" };
    for (size_t at = 0, i = 0; out.text[at]; at++) {
        if (out.text[at] == '-')
            continue;
        int digit = random[i / 2] >> (i % 2 ? 0 : 4) & 15;
        out.text[at] = "0123456789abcdef"[i == 12 ? 4 : i == 16 ? (digit & 3) | 8 : digit];
        i++;
    }
    return out;
}

struct uuid uuid_new(void)
{
    uint8_t bytes[16];
    randombytes_buf(bytes, sizeof bytes);
    return uuid_of(bytes);
}
