"""Calls to the master. They follow pointers to the leader, and are repeated while there is none."""

import logging
from typing import TypeVar
from urllib.parse import unquote

from google.protobuf.message import DecodeError, Message

from shoal.errors import ShoalError, from_failure
from shoal.net import clock
from shoal.net.grpc_connection import Answer, GrpcConnection
from shoal.net.idle import IdleConnections
from shoal.net.link import is_refusal
from shoal.net.master_list import MasterList
from shoal.net.silence import SILENCE
from shoal.net.tls import Tls
from shoal.settings import keys
from shoal.settings.settings import Settings
from shoal.settings.values import Address, parse_addresses

M = TypeVar("M", bound=Message)

_FIRST_BACKOFF, _MAX_BACKOFF = 0.02, 0.5
# A connection may take this long where there are other masters to try.
_CONNECT_TIMEOUT = 2.0
# A restart or a takeover is worth no warning.
_WARN_AFTER = 3.0
_GRPC_CODES = {"8": "LIMIT_EXCEEDED", "12": "UNSUPPORTED"}

_log = logging.getLogger("shoal")


class MasterClient:
    def __init__(self, settings: Settings, credential: str) -> None:
        self.settings = settings
        self.masters = MasterList(settings.masters)
        self.idle: IdleConnections[GrpcConnection] = IdleConnections()
        self._credential = credential
        self._timeout = settings[keys.RPC_TIMEOUT]
        self._tls = Tls(settings, ["h2"]) if settings.uses_tls else None

    def call(self, method: str, request: Message, reply: type[M], work: float = 0) -> M:
        """`work` is how long the master may take over it, beyond the time allowed for reaching it."""
        started = clock.now()
        deadline, backoff, warned = started + self._timeout, _FIRST_BACKOFF, False
        # The last master tried may be a dead one, while a live one has said what is wrong.
        failures: dict[Address, ShoalError] = {}
        while True:
            master = self.masters.current
            try:
                # The last try gets long enough to fail for its real reason.
                return self.call_once(
                    method, request, reply, max(deadline - clock.now(), _MAX_BACKOFF) + work
                )
            except ShoalError as error:
                if error.code != "UNAVAILABLE":
                    raise
                if not failures:
                    deadline += min(clock.now() - started, work)
                failures[master] = error
            problem = "; ".join(dict.fromkeys(map(str, failures.values())))
            if clock.now() >= deadline:
                refused = any(is_refusal(error.__cause__) for error in failures.values())
                message = f"{problem} (tried for {self._timeout:g} s)"
                raise ShoalError("UNAUTHENTICATED" if refused else "UNAVAILABLE", message)
            if not warned and self._timeout - (deadline - clock.now()) >= _WARN_AFTER:
                warned = True
                _log.warning("%s; trying for %g s in all (rss.rpc.timeout)", problem, self._timeout)
            clock.sleep(min(backoff, deadline - clock.now()))
            backoff = min(2 * backoff, _MAX_BACKOFF)

    def call_once(self, method: str, request: Message, reply: type[M], timeout: float, hops: int = 1) -> M:
        master = self.masters.current
        try:
            answer = self._exchange(master, method, request, timeout)
            if named := answer.headers.get("shoal-masters"):
                self.masters.learn(parse_addresses(named))
            if answer.headers.get("grpc-status") == "0":
                return reply.FromString(answer.message)
        except (OSError, DecodeError) as cause:
            self.masters.failed(master, None)
            raise ShoalError("UNAVAILABLE", f"cannot reach the master at {master}: {_why(cause)}") from cause
        error = _failure_in(answer, master)
        if error.code == "UNAVAILABLE":
            leader = answer.headers.get("shoal-leader")
            self.masters.failed(master, parse_addresses(leader)[0] if leader else None)
            if leader and hops > 0:
                return self.call_once(method, request, reply, timeout, hops - 1)
        raise error

    def _exchange(self, master: Address, method: str, request: Message, timeout: float) -> Answer:
        connect_timeout = _CONNECT_TIMEOUT if len(self.masters.all) > 1 else SILENCE
        connection = self.idle.take(master) or GrpcConnection(
            master, self._tls, min(connect_timeout, timeout)
        )
        try:
            path = f"/shoal.v1.Master/{method}"
            answer = connection.call(path, request.SerializeToString(), self._credential, timeout)
        except BaseException:
            connection.close()
            raise
        self.idle.give(master, connection)
        return answer


def _why(cause: Exception) -> str:
    plain = getattr(cause, "reason", None) in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
    return "it does not use TLS, and this client does" if plain else str(cause)


def _failure_in(answer: Answer, master: Address) -> ShoalError:
    message = unquote(answer.headers.get("grpc-message", "it is not a Shoal master"))
    if code := answer.headers.get("shoal-code"):
        return from_failure(code, message)
    code = _GRPC_CODES.get(answer.headers.get("grpc-status", "12"), "UNAVAILABLE")
    return from_failure(code, f"the master at {master} has not taken the call: {message}")
