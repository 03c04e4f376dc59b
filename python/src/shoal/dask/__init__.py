"""Sends the shuffles of Dask's DataFrames through Shoal. docs/dask.md is its manual.

Dask builds its usual P2P graph, with its own partitioning and joins. Only what those tasks ask of a worker's
"shuffle" plugin is answered by Shoal (worker.py), as the scheduler directs (scheduler.py).
"""

import asyncio
import logging
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from shoal import arguments
from shoal.application import connect
from shoal.dask.versions import check_versions
from shoal.settings import keys, sources
from shoal.settings.sources import Config

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["disable", "enable"]

_log = logging.getLogger("shoal")


def enable(
    client: "Client",
    master: str | None = None,
    *,
    name: str | None = None,
    token: str | None = None,
    config: Config | None = None,
) -> Any:
    """Has this client's cluster use Shoal from now on. The other arguments are those of `shoal.connect`.

    With an asynchronous client, await it.
    """
    sync = _checked(client).sync
    return sync(_enable, client, master, name=name, token=token, config=_with_large_batches(config))


def disable(client: "Client") -> Any:
    """Leaves new shuffles to P2P. Those in Shoal stay there until their futures are released."""
    return _checked(client).sync(_disable, client)


def _checked(client: object) -> Any:
    check_versions()
    from distributed import Client

    if not isinstance(client, Client):
        arguments.refuse("client", "a distributed.Client", client)
    return client


def _with_large_batches(config: Config | None) -> Config:
    """A map writes each partition in one go, and Shoal's workers spend less on fewer batches."""
    given = sources.from_arguments(None, config)
    chosen = keys.BATCH_BYTES.name in sources.layered(sources.from_environment(), given)
    texts = given if chosen else {**given, keys.BATCH_BYTES.name: "1m"}
    return {f"rss.{name}": text for name, text in texts.items()}


async def _enable(client: Any, master: str | None, **options: Any) -> None:
    from dask.utils import get_default_shuffle_method
    from distributed.protocol.serialize import ToPickle

    from shoal.dask.scheduler import ShoalSchedulerPlugin
    from shoal.dask.worker import ShoalWorkerPlugin

    await client
    # A plugin that a worker cannot load would stay registered, and keep others from joining.
    await client.run_on_scheduler(check_versions)
    await client.run(check_versions)
    origin = {
        "engine": f"Dask {version('distributed')}",
        "id": (await client.scheduler.identity(n_workers=0))["id"],
    }
    application = await asyncio.to_thread(connect, master, origin=origin, **options)
    await client.register_plugin(ShoalWorkerPlugin())
    await client.register_plugin(ShoalSchedulerPlugin())
    await client.scheduler.shoal_use(application=ToPickle(application))
    if (method := get_default_shuffle_method()) != "p2p":
        _log.warning("Shoal takes only P2P shuffles, and Dask's default shuffle method here is %r", method)


async def _disable(client: Any) -> None:
    await client
    if await client.run_on_scheduler(_has_plugin):
        await client.scheduler.shoal_use(application=None)


def _has_plugin(dask_scheduler: Any) -> bool:
    return "shoal_use" in dask_scheduler.handlers
