import pytest
import trustme

from proxying import Proxy, Upstream


@pytest.fixture
def mock():
    """Starts upstreams."""
    started = []
    yield lambda *args: started.append(Upstream(*args)) or started[-1]
    for each in started:
        each.stop()


@pytest.fixture
def upstream(mock):
    return mock()


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def trusting(authority, tmp_path):
    """An environment in which the test's own certificates are trusted."""
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}


@pytest.fixture
def start(tacet):
    """Starts proxies, which must stop cleanly."""
    started = []
    yield lambda *flags, **more: started.append(Proxy(tacet, *flags, **more)) or started[-1]
    for each in started:
        each.stop()


@pytest.fixture
def proxy(start, upstream):
    return start("--upstream", upstream.url)
