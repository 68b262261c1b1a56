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

struct uuid uuid_new(void)
{
    struct uuid out;
    uint8_t bytes[16];
    char hex[33];
    randombytes_buf(bytes, sizeof bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes);
    snprintf(out.text, sizeof out.text, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12,
             hex + 16, hex + 20);
    return out;
}
