import os
import socket

import pytest

import shoal
from daemons import Cluster, Host

for name in [name for name in os.environ if name.startswith("RSS_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def host():
    running = Host()
    yield running
    running.close()


@pytest.fixture(scope="session")
def cluster(host):
    """Tests share this one, and so must not harm it."""
    return Cluster(host)


@pytest.fixture
def start_cluster(host):
    started = []

    def start(**options):
        started.append(Cluster(host, **options))
        return started[-1]

    yield start
    for one in started:
        one.call("stop")


@pytest.fixture
def app(cluster):
    with shoal.connect(cluster.address) as application:
        yield application
        application.delete()


@pytest.fixture(scope="session")
def loopback_only():
    """Whatever starts Ray or Dask depends on this, since they look for other hosts on their own."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("run this by `npm run test:python`, which gives it a network with only loopback")
