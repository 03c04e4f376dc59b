"""The build's hook, which compiles the client's messages from the .proto files that all clients share."""

import re
import tempfile
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HEADER = 'syntax = "proto3"; package shoal.v1;'


class MessagesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # A source distribution has the result already, and no .proto files.
        if (root / "PKG-INFO").exists():
            return
        protos, wire = root.parent / "packages/common/proto", root / "src/shoal/wire"
        text = "".join((protos / f"{name}.proto").read_text("utf-8") for name in ("common", "client", "data"))
        text = re.sub(r"^(syntax|package|import|option) .*", "", text, flags=re.MULTILINE)
        # These are keywords in Python, and a field's name is not on the wire.
        text = re.sub(r" (from|pass) =", r" \1_ =", text)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "messages.proto").write_text(HEADER + text, "utf-8")
            outputs = [f"--descriptor_set_out={wire / 'messages.binpb'}", f"--pyi_out={folder}"]
            if protoc.main(["protoc", f"--proto_path={folder}", *outputs, "messages.proto"]) != 0:
                raise RuntimeError(f"protoc refused the files in {protos}")
            (wire / "messages.pyi").write_bytes(Path(folder, "messages_pb2.pyi").read_bytes())
