"""TLS as the settings have it. Each new connection uses the files as they are then."""

import logging
import os
import socket
import ssl
from pathlib import Path

from shoal.errors import ShoalError
from shoal.settings import keys
from shoal.settings.settings import Settings

_log = logging.getLogger("shoal")


class Tls:
    def __init__(self, settings: Settings, protocols: list[str]) -> None:
        self._settings = settings
        self._protocols = protocols
        self._stamps = self._look()
        self._context = self._load()

    def wrap(self, plain: socket.socket, host: str) -> ssl.SSLSocket:
        if (stamps := self._look()) != self._stamps:
            self._stamps = stamps
            try:
                self._context = self._load()
            except ShoalError as error:
                # Files that have changed may be half written, so the last good ones stay in use.
                _log.warning("%s; keeping the TLS files as before", error)
        name = self._settings.texts.get(keys.TLS_SERVER_NAME.name, host)
        return self._context.wrap_socket(plain, server_hostname=name, do_handshake_on_connect=False)

    def _look(self) -> list[int]:
        files = (self._settings[key] for key in (keys.TLS_CA, keys.TLS_CERT, keys.TLS_KEY))
        return [os.stat(file).st_mtime_ns for file in files if os.path.exists(file)]

    def _load(self) -> ssl.SSLContext:
        authorities, certificate = self._settings[keys.TLS_CA], self._settings[keys.TLS_CERT]
        # Python's default context has grown stricter than the other clients, over how a CA is made.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(self._protocols)
        what = f"{authorities} (rss.tls.ca.file)"
        try:
            if authorities:
                context.load_verify_locations(cadata=Path(authorities).read_text("ascii", "ignore") or " ")
            else:
                context.load_default_certs()
            what = f"{certificate} and its unencrypted key (rss.tls.cert.file, rss.tls.key.file)"
            if certificate:
                # With no password at all, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(certificate, self._settings[keys.TLS_KEY], password=b"")
        except OSError as error:
            raise ShoalError("INVALID_CONFIG", f"cannot use {what} as PEM: {error}") from error
        return context
