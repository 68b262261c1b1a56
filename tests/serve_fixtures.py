"""The fixtures of the server's tests, as a plugin."""

import pytest

from harness import DEPS, Tacet
from serving import Server


@pytest.fixture
def serve(tacet, toy, endless):
    """Starts a server with the models `toy`, `endless` and any others. It must stop cleanly."""
    servers = []

    def start(config="", env=None, **models):
        servers.append(Server(tacet.home, {"toy": toy, "endless": endless, **models}, config, env))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            server.stop()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(scope="session")
def mini_lm():
    cache = Tacet(DEPS / "test-embedder")
    cache.ok("model", "pull", "sentence-transformers/all-MiniLM-L6-v2", timeout=900)
    models = cache.json("model", "list")["models"]
    return next(m["model_path"] for m in models if "all-MiniLM-L6-v2" in m["name"])


@pytest.fixture
def embedding_server(serve, mini_lm):
    return serve('embedding_model = "mini"', mini=mini_lm)
