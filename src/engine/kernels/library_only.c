/* Built in place of the kernels where they cannot run: llama.cpp computes every node. */
#include "kernels.h"

#include "node.h"

const char *kernels_select(const char *wanted)
{
    return strcmp(wanted, "auto") == 0 || strcmp(wanted, "library") == 0 ? "library" : NULL;
}

uint64_t kernels_nodes_taken(void)
{
    return 0;
}
