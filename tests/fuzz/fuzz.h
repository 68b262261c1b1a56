/* What the fuzz targets share. The first byte of an input chooses one of the target's cases, and
 * the rest is that case's parts, with SEPARATOR between them. */
#pragma once

#include "base/json.h"

#define SEPARATOR "\n%%\n"
enum { MOST_PARTS = 32 };

/* Each part is an allocation of its own with a NUL after it, so that a read past it is seen. Those
 * past `count` are empty. */
struct input {
    struct slice part[MOST_PARTS];
    size_t count;
};

/* A target defines this table, which ends with NULL. '0' chooses the first case. */
typedef void fuzz_case(const struct input *in, struct err *e);
extern fuzz_case *const fuzz_cases[];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold for every input. */
#define HOLDS(condition) ((condition) ? (void)0 : fuzz_broken(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_broken(const char *condition, const char *file, int line);
/* For a call that may fail. */
#define ATTEMPT(call) ((void)!(call))

/* A part up to its first NUL. */
const char *fuzz_text(struct slice part);
/* Moves from 1 to `most` + 1 bytes from the front of `rest`, as a network or a model might. */
struct slice fuzz_take_piece(struct slice *rest, size_t most);
/* Reads every byte, for the sanitizer to judge. */
void fuzz_touch(struct slice bytes);
void fuzz_touch_node(struct node node);
/* A folder that is removed when the program exits. */
const char *fuzz_folder(void);
/* Replaces a file, and makes its folder. */
void fuzz_write(const char *path, struct slice bytes);
