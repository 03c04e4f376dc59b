"""The protobuf messages, from the descriptors that the build compiles. It writes their types beside this.

Generated classes would demand a protobuf runtime as new as the build's, and would share a pool of names with
every other library in the process.
"""

from importlib.resources import files

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_set = descriptor_pb2.FileDescriptorSet.FromString((files("shoal.wire") / "messages.binpb").read_bytes())
_pool = descriptor_pool.DescriptorPool()
_pool.Add(_set.file[0])
_file = _pool.FindFileByName("messages.proto")

globals().update(
    {name: message_factory.GetMessageClass(one) for name, one in _file.message_types_by_name.items()}
)
globals().update({value.name: value.number for value in _file.enum_types_by_name["Outcome"].values})
