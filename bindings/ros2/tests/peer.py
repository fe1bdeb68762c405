"""A ROS 2 peer that shares nothing with the node: Cyclone DDS, and rosbags' message definitions."""

import functools
import time

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
SENSOR_DATA = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(5))
RELIABLE = Qos(Policy.Reliability.Reliable(10**9), Policy.History.KeepLast(5))
PATIENCE_S = 60
SERVICES = {
    "rcl_interfaces/srv/SetParameters_Request": ("parameters", "rcl_interfaces/msg/Parameter"),
    "rcl_interfaces/srv/SetParameters_Response": ("results", "rcl_interfaces/msg/SetParametersResult"),
}


def field_type(node, detail):
    if node == Nodetype.NAME:
        return struct(detail)
    if node == Nodetype.BASE:
        return {"string": str, "bool": bool, "byte": types.uint8}.get(detail[0]) or getattr(types, detail[0])
    element = field_type(*detail[0])
    if node == Nodetype.ARRAY:
        return types.array[element, detail[1]]
    return types.sequence[element]


@functools.cache
def struct(name):
    """The class of a message such as `sensor_msgs/msg/Image`, under the DDS name that ROS 2 gives it."""
    if name in SERVICES:
        fields = {SERVICES[name][0]: types.sequence[struct(SERVICES[name][1])]}
    else:
        fields = {field: field_type(*kind) for field, kind in STORE.fielddefs[name][1]}
    package, folder, base = name.split("/")
    return make_idl_struct(base, f"{package}::{folder}::dds_::{base}_", fields)


def header(time_ns, frame):
    return struct("std_msgs/msg/Header")(
        struct("builtin_interfaces/msg/Time")(*divmod(time_ns, 10**9)), frame
    )


def wait_for(attempt, what):
    """The first result of `attempt` that is not empty."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        if result := attempt():
            return result
        time.sleep(0.1)
    raise AssertionError(f"timed out waiting for {what}")


class Peer:
    def __init__(self):
        self.participant = DomainParticipant(0)

    def writer(self, topic, kind, qos=RELIABLE, prefix="rt"):
        return DataWriter(self.participant, Topic(self.participant, prefix + topic, struct(kind)), qos)

    def reader(self, topic, kind, qos=SENSOR_DATA, prefix="rt"):
        return DataReader(self.participant, Topic(self.participant, prefix + topic, struct(kind)), qos)


def take(reader):
    return [sample for sample in reader.take(10) if sample.sample_info.valid_data]
