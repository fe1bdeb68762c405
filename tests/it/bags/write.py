"""Writes one stereo recording in many kinds of bag, with PyPI's rosbags and mcap.

Usage: write.py FOLDER. The frames are also left as PNG files in FOLDER/left and FOLDER/right.
"""

import sys
from pathlib import Path

import cv2
import mcap.writer
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

WIDTH, HEIGHT, FRAMES, DISPARITY = 64, 32, 4, 5
FOCAL, BASELINE = 100.0, 0.1
START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 50_000_000
SIDES = ("left", "right")
STORES = {1: get_typestore(Stores.ROS1_NOETIC), 2: get_typestore(Stores.ROS2_JAZZY)}
STORES[1].register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)


def pixels(index, side):
    wide = np.random.default_rng(index).integers(0, 256, (HEIGHT, WIDTH + DISPARITY), np.uint8)
    return np.ascontiguousarray(wide[:, side * DISPARITY :][:, :WIDTH])


class Messages:
    """The messages of one generation of ROS."""

    def __init__(self, ros):
        self.ros, self.types = ros, STORES[ros].types

    def header(self, time_ns, frame):
        stamp = self.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
        return self.types["std_msgs/msg/Header"](*([7] if self.ros == 1 else []), stamp, frame)

    def image(self, header, gray, encoding):
        if encoding == "png":
            data = cv2.imencode(".png", gray)[1].ravel()
            return self.types["sensor_msgs/msg/CompressedImage"](header, "mono8; png compressed ", data)
        channels = {"mono8": 1, "rgb8": 3, "bgra8": 4}[encoding]
        rows = np.pad(np.repeat(gray, channels, axis=1), ((0, 0), (0, 3)))
        return self.types["sensor_msgs/msg/Image"](
            header, *gray.shape, encoding, 0, rows.shape[1], rows.ravel()
        )

    def info(self, header, baseline):
        k = np.array([[FOCAL, 0, 31.5], [0, FOCAL, 15.5], [0, 0, 1]])
        p = np.hstack([k, [[-FOCAL * baseline], [0], [0]]])
        roi = self.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), p.ravel()
        return self.types["sensor_msgs/msg/CameraInfo"](
            header, HEIGHT, WIDTH, "plumb_bob", *matrices, 0, 0, roi
        )

    def tree(self):
        """Both optical frames hang from a body frame, in which the right camera is at a smaller y."""
        kind = {
            name: self.types[f"geometry_msgs/msg/{name}"] for name in ("Vector3", "Quaternion", "Transform")
        }
        optical = kind["Quaternion"](-0.5, 0.5, -0.5, 0.5)
        links = [
            self.types["geometry_msgs/msg/TransformStamped"](
                self.header(0, "body"), side, kind["Transform"](kind["Vector3"](0.3, y, 1.0), optical)
            )
            for side, y in zip(SIDES, (0.02, 0.02 - BASELINE), strict=True)
        ]
        return self.types["tf2_msgs/msg/TFMessage"](links)

    def recording(self, encoding="mono8", frames=range(FRAMES), prefix="/stereo", tf=False):
        """Topics, log times and messages. The right camera stamps 1 ms later, and is logged much later."""
        if tf:
            yield "/tf_static", START_NS, self.tree()
        for index in frames:
            for side, name in enumerate(SIDES):
                time_ns = START_NS + index * PERIOD_NS + side * 10**6
                header, log_ns = self.header(time_ns, name), time_ns + side * 30 * 10**6
                topic = f"{prefix}/{name}/image_raw" + ("/compressed" if encoding == "png" else "")
                yield f"{prefix}/{name}/camera_info", log_ns, self.info(header, 0 if tf else side * BASELINE)
                yield topic, log_ns, self.image(header, pixels(index, side), encoding)

    def joined(self):
        for index in range(FRAMES):
            time_ns = START_NS + index * PERIOD_NS
            both = np.hstack([pixels(index, 0), pixels(index, 1)])
            yield "/usb_cam/image_raw", time_ns, self.image(self.header(time_ns, "camera"), both, "mono8")


def fill(writer, ros, messages, **options):
    store, connections = STORES[ros], {}
    serialize = store.serialize_ros1 if ros == 1 else store.serialize_cdr
    with writer:
        for topic, time_ns, message in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], time_ns, serialize(message, message.__msgtype__, **options))


def ros1_bag(path, messages, compression=None):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 4000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    fill(writer, 1, messages)


def ros2_bag(path, messages, storage, mode="NONE", **options):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    fill(writer, 2, messages, **options)


def bare_mcap(path, ros, messages, **options):
    store, channels = STORES[ros], {}
    serialize, encoding = (store.serialize_ros1, "ros1") if ros == 1 else (store.serialize_cdr, "cdr")
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=4000, **options)
        writer.start(f"ros{ros}")
        for topic, time_ns, message in messages:
            kind = message.__msgtype__
            if topic not in channels:
                name = kind.replace("/msg/", "/") if ros == 1 else kind
                schema = writer.register_schema(
                    name, f"ros{ros}msg", store.generate_msgdef(kind, ros)[0].encode()
                )
                channels[topic] = writer.register_channel(topic, encoding, schema)
            writer.add_message(channels[topic], time_ns, bytes(serialize(message, kind)), time_ns)
        writer.finish()


def write_equal_bags(folder):
    """Bags that all hold the same calibrated frames."""
    one, two = Messages(1), Messages(2)
    for compression in (None, "BZ2", "LZ4"):
        ros1_bag(folder / f"ros1-{compression}.bag", one.recording(), compression)
    for storage in ("SQLITE3", "MCAP"):
        for mode in ("NONE", "FILE", "MESSAGE", *(["STORAGE"] if storage == "MCAP" else [])):
            ros2_bag(folder / f"{storage}-{mode}", two.recording(), storage, mode)
    for encoding in ("rgb8", "bgra8", "png"):
        ros1_bag(folder / f"ros1-{encoding}.bag", one.recording(encoding))
        ros2_bag(folder / f"ros2-{encoding}", two.recording(encoding), "MCAP")
    ros2_bag(folder / "big-endian", two.recording(), "SQLITE3", little_endian=False)
    ros1_bag(folder / "ros1-tf.bag", one.recording(tf=True))
    ros2_bag(folder / "ros2-tf", two.recording(tf=True), "MCAP")
    bare_mcap(folder / "lz4.mcap", 2, two.recording(), compression=mcap.writer.CompressionType.LZ4)
    bare_mcap(folder / "ros1-zstd.mcap", 1, one.recording())
    bare_mcap(folder / "plain.mcap", 2, two.recording(), use_chunking=False, use_statistics=False)
    for split in ("split-ros1", "split-mcap"):
        (folder / split).mkdir()
    for number, frames in ((9, range(2)), (10, range(2, FRAMES))):
        ros1_bag(folder / "split-ros1" / f"drive_{number}.bag", one.recording(frames=frames))
        bare_mcap(folder / "split-mcap" / f"drive_{number}.mcap", 2, two.recording(frames=frames))


def main(folder):
    for name in (*SIDES, "equal"):
        (folder / name).mkdir()
    for index in range(FRAMES):
        for side, name in enumerate(SIDES):
            cv2.imwrite(str(folder / name / f"{index}.png"), pixels(index, side))
    write_equal_bags(folder / "equal")
    two = Messages(2)
    ros2_bag(folder / "two-rigs", [*two.recording(prefix="/front"), *two.recording(prefix="/rear")], "MCAP")
    ros2_bag(folder / "joined", two.joined(), "MCAP")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
