"""Reads a run's results.mcap with PyPI's mcap and rosbags, and compares it with the run's other files.

Usage: read.py FOLDER, for a run of one of write.py's bags with `--write mcap,disparity,map`.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import mcap.reader
import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from write import BASELINE, DISPARITY, FOCAL, FRAMES, HEIGHT, PERIOD_NS, START_NS, WIDTH, pixels

STANDARD = get_typestore(Stores.ROS2_JAZZY)


def messages_by_topic(path):
    """Decoded by the standard definitions, once the file's own are shown to equal those."""
    found = defaultdict(list)
    with path.open("rb") as file:
        reader = mcap.reader.make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        for schema in reader.get_summary().schemas.values():
            for name, (_, fields) in get_types_from_msg(schema.data.decode(), schema.name).items():
                assert fields == STANDARD.fielddefs[name][1], name
        for schema, channel, message in reader.iter_messages():
            found[channel.topic].append(STANDARD.deserialize_cdr(message.data, schema.name))
    with AnyReader([path]) as bag:
        assert {name: topic.msgcount for name, topic in bag.topics.items()} == {
            k: len(v) for k, v in found.items()
        }
    return found


def main(folder):
    found = messages_by_topic(folder / "results.mcap")
    assert len(found["/disparity"]) == len(found["/ground/map"]) == len(found["/diagnostics"]) == FRAMES
    for index, message in enumerate(found["/disparity"]):
        assert message.header.stamp.sec * 10**9 + message.header.stamp.nanosec == START_NS + index * PERIOD_NS
        assert np.allclose([message.f, message.t], [FOCAL, BASELINE])
        disparity = message.image.data.view("<f4").reshape(HEIGHT, WIDTH)
        expected = cv2.imread(str(folder / "disparity" / f"{index:06}.pfm"), cv2.IMREAD_UNCHANGED)
        assert np.array_equal(np.where(disparity < message.min_disparity, np.inf, disparity), expected)

        depth = found["/depth/image"][index].data.view("<f4").reshape(HEIGHT, WIDTH)
        assert abs(np.nanmedian(depth) - FOCAL * BASELINE / DISPARITY) < 0.05
        cloud = found["/points2"][index].data.reshape(HEIGHT, WIDTH, 16)
        seen = np.isfinite(depth)
        assert np.array_equal(cloud.view("<f4")[..., 2][seen], depth[seen])
        assert np.array_equal(cloud[..., 12], pixels(index, 0))
        assert np.array_equal(found["/rectified/left/image_rect"][index].data[::3], pixels(index, 0).ravel())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
