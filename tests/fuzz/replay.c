/* Runs a fuzz target on each file that is named, in a build without libFuzzer. */
#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        SCOPED(buf_free) struct buf input = { 0 };
        struct err e;
        fprintf(stderr, "Running: %s\n", argv[i]);
        HOLDS(file_read(argv[i], 1 << 20, &input, &e));
        LLVMFuzzerTestOneInput(input.p, input.n);
    }
    return 0;
}
