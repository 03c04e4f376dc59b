from pathlib import Path
from typing import NamedTuple

from shoal.settings import keys
from shoal.settings.settings import Settings
from shoal.wire.messages import Endpoint

# Containers on one machine share its boot id, though not its name or its addresses.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Place(NamedTuple):
    """Where a process is. An empty field is unknown, and matches nothing."""

    host_id: str
    rack: str

    def distance(self, endpoint: Endpoint) -> int:
        """Gives 0 on one host, 1 in one rack, and else 2."""
        if self.host_id and self.host_id == endpoint.host_id:
            return 0
        return 1 if self.rack and self.rack == endpoint.rack else 2


def own_place(settings: Settings) -> Place:
    boot_id = _BOOT_ID.read_text("ascii").strip() if _BOOT_ID.exists() else ""
    return Place(settings[keys.HOST_ID] or boot_id, settings[keys.RACK])
