"""An application: the owner of shuffles, which live as long as its lease."""

import logging
import platform
import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal

from shoal import arguments
from shoal.session.attachment import Attachment
from shoal.session.lease import Lease
from shoal.session.session import Session, session_for
from shoal.session.ticket import Ticket, warn_of_unused
from shoal.settings import keys, sources
from shoal.settings.sources import Config
from shoal.shuffle import Shuffle
from shoal.wire import codecs, messages
from shoal.wire.limits import MAX_MAPS, MAX_PARTITIONS
from shoal.wire.messages import ApplicationLease, ApplicationRequest, Empty

_MAX_TTL_MS = 2**53 - 1
_NO_ZSTD = (
    "rss.compression.codec is zstd, but a shuffle uses lz4: "
    "it existed already, or a master is too old for zstd or is away"
)

_log = logging.getLogger("shoal")


def connect(
    master: str | None = None,
    *,
    name: str | None = None,
    token: str | None = None,
    id: str | None = None,
    ttl: float | timedelta | None = None,
    origin: Mapping[str, str] | None = None,
    config: Config | None = None,
) -> "Application":
    """Starts an application, or joins the one with that `id`.

    `master` is "HOST:PORT", with commas between the masters of a group. The data lives for `ttl` seconds
    after the last handle has closed. `origin` may give the "engine", its "id" for the job, and the "user".
    """
    given = sources.from_arguments(master, config)
    if token is not None:
        given[keys.TOKEN.name] = (
            token.strip() if isinstance(token, str) else arguments.refuse("token", "text", token)
        )
    ticket = Ticket({}, given)
    settings = ticket.settings()
    warn_of_unused(settings)
    said = arguments.texts("origin", {} if origin is None else origin, ("engine", "id", "user"))
    request = messages.JoinApplicationRequest(
        id=secrets.token_hex(16) if id is None else arguments.text("id", id),
        name=_program_name() if name is None else arguments.text("name", name),
        ttl_ms=0 if ttl is None else _ttl_ms(ttl),
        # To join again with no origin keeps the earlier one.
        origin=None if id and not said else {"engine": f"Python {platform.python_version()}", **said},
    )
    master_client = session_for(settings, settings.token()).master
    asked_at = time.monotonic()
    terms = master_client.call("JoinApplication", request, ApplicationLease)
    # Nothing renews a lease whose reply lies unread during a stall, so it may have run out.
    if time.monotonic() - asked_at > 2 * terms.renew_every_ms / 1000:
        terms = master_client.call("JoinApplication", request, ApplicationLease)
    if terms.credential:
        master_client.idle.close()
    application = Application(Ticket({}, given, terms.credential), request.id, terms)
    session = application._attachment.session(lambda session: session.lease(terms))
    session.master.masters.learn(master_client.masters.all)
    _log.info("application %r has joined Shoal at %s", request.name, terms.console or settings.masters[0])
    return application


class Application:
    """`connect` makes it. It may be used by many threads, pickled, and used after a fork."""

    def __init__(self, ticket: Ticket, id: str, terms: ApplicationLease) -> None:
        self.id = id
        self.console_url = terms.console or None
        self._key = terms.application
        self._attachment = Attachment(ticket, f"application {id!r}")

    def shuffle(
        self,
        name: str | None = None,
        *,
        partitions: int,
        maps: int | None = None,
        locality: Literal["node", "rack"] | None = None,
        tags: Sequence[str] = (),
        origin: Mapping[str, str] | None = None,
    ) -> Shuffle:
        """Creates a shuffle. With a name, it gets the one that has that name if there is one.

        Without `maps`, their number is fixed later by `seal`. `origin` may give a "stage" and a "call_site".
        """
        if locality not in (None, "node", "rack"):
            arguments.refuse("locality", "'node', 'rack' or None", locality)
        if isinstance(tags, str) or not isinstance(tags, Sequence):
            arguments.refuse("tags", "a list of text", tags)
        session = self._session()
        settings = session.settings
        codec = codecs.BY_NAME[settings[keys.CODEC]]
        affinity = messages.Affinity(
            locality=locality,
            tags=[arguments.text("a tag", tag) for tag in tags],
            host_id=session.place.host_id,
            rack=session.place.rack,
        )
        request = messages.CreateShuffleRequest(
            application=self._key,
            token=secrets.token_hex(16),
            name=None if name is None else arguments.text("name", name),
            partitions=arguments.integer("partitions", partitions, 1, MAX_PARTITIONS),
            maps=None if maps is None else arguments.integer("maps", maps, 0, MAX_MAPS),
            copies=2 if settings[keys.REPLICATE] else 1,
            min_copies=settings[keys.MIN_COPIES],
            codec=min(codec, codecs.LZ4),
            preferred_codec=codec if codec == codecs.ZSTD else None,
            features=[codecs.ZSTD_FEATURE],
            affinity=affinity if locality or tags else None,
            origin=None if origin is None else arguments.texts("origin", origin, ("stage", "call_site")),
        )
        opened = session.place_with("CreateShuffle", request, messages.OpenShuffleReply)
        if codec == codecs.ZSTD and opened.shape.codec == codecs.LZ4:
            session.warn_once(_NO_ZSTD)
        return Shuffle(self._attachment.ticket, opened.shape, self._attachment)._attached(opened)

    def shuffles(self) -> list[Shuffle]:
        master = self._session().master
        found: list[Shuffle] = []
        while True:
            request = messages.ListShufflesRequest(application=self._key, after=found[-1].id if found else "")
            page = master.call("ListShuffles", request, messages.ListShufflesReply)
            found += (Shuffle(self._attachment.ticket, shape, self._attachment) for shape in page.shuffles)
            if not page.more:
                return found

    def delete(self) -> None:
        """Removes the application and its data at once."""
        request = ApplicationRequest(application=self._key)
        self._attachment.delete(lambda: self._session().master.call("DeleteApplication", request, Empty))

    def close(self) -> None:
        """Detaches it, and the shuffles that it gave. Its data stays until its lease runs out."""
        self._attachment.close()

    def __enter__(self) -> "Application":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<shoal.Application {self.id!r}>"

    def _session(self) -> Session:
        return self._attachment.session(self._renewed_lease)

    def _renewed_lease(self, session: Session) -> Lease:
        request = ApplicationRequest(application=self._key)
        return session.lease(session.master.call("RenewApplication", request, ApplicationLease))


def _program_name() -> str:
    name = Path(sys.argv[0]).name if sys.argv else ""
    return "python" if name in ("", "-", "-c") else name.encode(errors="replace").decode()


def _ttl_ms(ttl: object) -> int:
    milliseconds = 1000 * arguments.seconds("ttl", ttl)
    if not 1 <= milliseconds <= _MAX_TTL_MS:
        arguments.refuse("ttl", "a finite time of at least a millisecond", ttl)
    return round(milliseconds)
