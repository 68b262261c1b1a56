#include <ggml.h>

#include "engine/roles.h"

static const struct role roles[] = {
    { "chat", role_chat },
    { "embed", role_embed },
    { "inspect", role_inspect },
    { "import", role_import },
};

static void add_versions(struct buf *out)
{
    buf_printf(out, "llama.cpp %s\nggml %s\n", TACET_LLAMA_VERSION, ggml_version());
}

int main(int argc, char **argv)
{
    worker_answer_version(argc, argv, add_versions);
    worker_main(argc, argv, roles, COUNT(roles));
}
