"""What a handle needs in order to reach its application from any process."""

import logging
from dataclasses import dataclass, field, replace

from shoal.session.session import Session, session_for
from shoal.settings import keys, sources
from shoal.settings.settings import Settings
from shoal.settings.sources import Texts

# The user's token opens more than one application, and the others describe one host.
_NEVER_SENT = {key.name for key in (keys.TOKEN, keys.TOKEN_FILE, keys.HOST_ID, keys.RACK)}

_log = logging.getLogger("shoal")


@dataclass(frozen=True)
class Ticket:
    # These settings are the sender's environment, and yield to the receiver's.
    inherited: Texts = field(repr=False)
    # These were given as arguments, and hold everywhere.
    given: Texts = field(repr=False)
    credential: str = field(default="", repr=False)

    def settings(self) -> Settings:
        return Settings(sources.layered(self.inherited, sources.from_environment(), self.given))

    def session(self) -> Session:
        return session_for(self.settings(), self.credential)

    def to_send(self, session: Session) -> "Ticket":
        """It names every master that is known by now, and keeps the credential from going in the clear."""
        given = sources.layered(self.given, {keys.MASTER_ADDRESS.name: master_names(session)})
        if session.settings.uses_tls:
            given[keys.TLS.name] = "true"
        return replace(self, inherited=_sendable(session.settings.texts), given=_sendable(given))


def master_names(session: Session) -> str:
    return ",".join(map(str, session.master.masters.all))


def warn_of_unused(settings: Settings) -> None:
    for key in keys.UNUSED:
        if key in settings:
            _log.warning("rss.%s has no effect in Shoal's Python client", key.name)


def _sendable(texts: Texts) -> Texts:
    return {name: text for name, text in texts.items() if name not in _NEVER_SENT}
