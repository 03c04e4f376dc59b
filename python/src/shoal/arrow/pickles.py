"""Keeps out the Arrow types whose values are pickles, which run code as soon as a reader looks at one."""

import pyarrow as pa

from shoal.errors import ShoalError

_PICKLED_TYPES = ("ray.data.arrow_pickled_object", "arrow.py_extension_type")


def refuse_pickles(schema: pa.Schema, advice: str = "give it a type of Arrow's") -> None:
    for field in schema:
        if _holds_pickles(field.type):
            what = f"column {field.name!r} holds pickled Python objects, and nothing from Shoal is unpickled"
            raise ShoalError("UNSUPPORTED", f"{what}: {advice}")


def _holds_pickles(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return kind.extension_name in _PICKLED_TYPES or _holds_pickles(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _holds_pickles(kind.value_type)
    return any(_holds_pickles(kind.field(index).type) for index in range(kind.num_fields))
