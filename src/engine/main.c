#include "engine/roles.h"

static const struct role roles[] = {
    { "chat", role_chat },
    { "embed", role_embed },
    { "inspect", role_inspect },
    { "import", role_import },
};

int main(int argc, char **argv)
{
    worker_main(argc, argv, roles, COUNT(roles));
}
