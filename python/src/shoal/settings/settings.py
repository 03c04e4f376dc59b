"""Checked values for every key."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar, cast

from shoal.errors import ShoalError
from shoal.settings import keys
from shoal.settings.keys import Key
from shoal.settings.sources import Texts
from shoal.settings.values import Address, parse_addresses

T = TypeVar("T")


class Settings:
    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self._values = {key: key.type.parse(texts[key.name]) for key in keys.ALL if key.name in texts}
        self._cross_check()

    def __getitem__(self, key: Key[T]) -> T:
        return cast(T, self._values.get(key, key.default))

    def __contains__(self, key: Key[Any]) -> bool:
        return key in self._values

    @property
    def uses_tls(self) -> bool:
        return self[keys.TLS] if keys.TLS in self else bool(self[keys.TLS_CA] or self[keys.TLS_CERT])

    @property
    def masters(self) -> list[Address]:
        port = self[keys.MASTER_PORT]
        listed = [self.texts[key.name] for key in (keys.MASTER_ADDRESS, keys.GROUP_HOSTS) if key in self]
        return parse_addresses(",".join(listed), port) if listed else [Address(self[keys.MASTER_HOST], port)]

    def token(self) -> str:
        """Takes the user's token from its setting, RSS_TOKEN or its file. No message quotes it."""
        if keys.TOKEN in self:
            return _checked_token(self[keys.TOKEN], "the token")
        if variable := os.environ.get("RSS_TOKEN", "").strip():
            return _checked_token(variable, "RSS_TOKEN")
        if not (file := self[keys.TOKEN_FILE]):
            return ""
        try:
            return _checked_token(Path(file).read_text("utf-8-sig").strip(), f"{file} (rss.auth.token.file)")
        except (OSError, UnicodeError) as error:
            raise _refusal(f"cannot read rss.auth.token.file as UTF-8: {error}") from None

    def _cross_check(self) -> None:
        if bool(self[keys.TLS_CERT]) != bool(self[keys.TLS_KEY]):
            raise _refusal("rss.tls.cert.file and rss.tls.key.file must be set together")
        if keys.TLS_SERVER_NAME in self and not self.uses_tls:
            raise _refusal("rss.tls.serverName needs rss.tls.enabled true")
        if self[keys.PUSH_MEMORY] < 8 * self[keys.BATCH_BYTES]:
            raise _refusal("rss.push.memory must be at least 8 times rss.push.data.buffer.size")
        if self[keys.MIN_COPIES] == 2 and not self[keys.REPLICATE]:
            raise _refusal("rss.push.data.minCopies 2 cannot be met with rss.push.data.replicate false")


def _checked_token(token: str, source: str) -> str:
    if re.fullmatch(r"[\w.-]{1,8000}", token, re.ASCII):
        return token
    raise _refusal(f'{source} must hold what "shoal token" prints, and no more')


def _refusal(message: str) -> ShoalError:
    return ShoalError("INVALID_CONFIG", message)
