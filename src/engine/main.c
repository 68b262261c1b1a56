#include "engine/roles.h"

static const struct role roles[] = {
    { "chat", role_chat },
};

int main(int argc, char **argv)
{
    worker_main(argc, argv, roles, COUNT(roles));
}
