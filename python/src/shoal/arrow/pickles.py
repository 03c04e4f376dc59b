"""Keeps out the Arrow types whose values are pickles, which run code as soon as a reader looks at one."""

import pyarrow as pa

from shoal.arrow.layouts import nested_types
from shoal.errors import ShoalError

_PICKLED_TYPES = ("ray.data.arrow_pickled_object", "arrow.py_extension_type")


def refuse_pickles(schema: pa.Schema, advice: str = "give it a type of Arrow's") -> None:
    for field in schema:
        if any(getattr(kind, "extension_name", "") in _PICKLED_TYPES for kind in nested_types(field.type)):
            what = f"column {field.name!r} holds pickled Python objects, and nothing from Shoal is unpickled"
            raise ShoalError("UNSUPPORTED", f"{what}: {advice}")
