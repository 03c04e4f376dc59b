"""Finds the texts of settings in a caller's arguments and in the environment."""

import difflib
import logging
import os
import re
from collections.abc import Mapping

from shoal import arguments
from shoal.errors import ShoalError
from shoal.settings import keys

Config = Mapping[str, "str | int | bool | os.PathLike[str]"]
# Each key's own name has here its text.
Texts = dict[str, str]

_log = logging.getLogger("shoal")


def _fold(name: str) -> str:
    """Gives one spelling for rss.a.bEnabled, spark.rss.a.benable and RSS_A_B_ENABLED."""
    return re.sub(r"^(spark\.)?rss[._]|[._]|(?<=enable)d$", "", name.lower())


_KNOWN = {_fold(key.name): key for key in keys.ALL}


def from_arguments(master: object, config: object) -> Texts:
    if not isinstance(config, Mapping | None):
        arguments.refuse("config", "a dict of settings", config)
    texts: Texts = {}
    for name, value in (config or {}).items():
        if not isinstance(name, str):
            arguments.refuse("a key of config", "text", name)
        if not isinstance(value, str | int | os.PathLike):
            arguments.refuse(f"config[{name!r}]", "text, an integer or a bool", value)
        if _fold(name) not in _KNOWN:
            _report_unknown(name)
        else:
            _take(texts, name, os.fspath(value) if isinstance(value, os.PathLike) else str(value))
    if master is None:
        return texts
    if not isinstance(master, str):
        arguments.refuse("master", 'text, such as "localhost:9097"', master)
    address: Texts = {}
    _take(address, "rss.master.address", master)
    return layered(texts, address)


def from_environment() -> Texts:
    """Variables that this client does not know may be a daemon's, and are passed over."""
    texts: Texts = {}
    for name, text in os.environ.items():
        # Kubernetes sets RSS_MASTER_PORT to a tcp:// URL for a Service named rss-master.
        if (
            name.startswith("RSS_")
            and _fold(name) in _KNOWN
            and text.strip()
            and not text.startswith("tcp://")
        ):
            _take(texts, name, text)
    return texts


def layered(*layers: Texts) -> Texts:
    """A later layer wins. One that names a master replaces every earlier master."""
    hosts = {key.name for key in (keys.MASTER_ADDRESS, keys.GROUP_HOSTS, keys.MASTER_HOST)}
    merged: Texts = {}
    for layer in layers:
        if hosts & layer.keys():
            merged = {name: text for name, text in merged.items() if name not in hosts}
        merged.update(layer)
    return merged


def _take(texts: Texts, name: str, text: str) -> None:
    key = _KNOWN[_fold(name)]
    try:
        value = key.type.parse(text := text.strip())
    except ValueError:
        raise ShoalError("INVALID_CONFIG", f"{name} is {text!r}: expected {key.type.expected}") from None
    if key.name in texts and key.type.parse(texts[key.name]) != value:
        raise ShoalError("INVALID_CONFIG", f"rss.{key.name} is given twice, with different values")
    # A relative path must keep its meaning in a process that has another working directory.
    texts[key.name] = value if isinstance(value, str) else text


def _report_unknown(name: str) -> None:
    nearest = _KNOWN[difflib.get_close_matches(_fold(name), _KNOWN, n=1, cutoff=0)[0]]
    problem = f"{name!r} is no setting of Shoal's Python client (the nearest is rss.{nearest.name})"
    # To run without it might leave open what was meant to be closed.
    if _fold(name).startswith(("auth", "tls", "ssl")):
        raise ShoalError("INVALID_CONFIG", problem)
    _log.warning("%s, and it has no effect", problem)
