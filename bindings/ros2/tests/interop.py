"""Runs the node against Cyclone DDS, in a network namespace of its own that has only loopback.

Usage: interop.py NODE_BINARY [arguments for unittest]
Needs `pip install cyclonedds rosbags opencv-python-headless`.
"""

import os
import signal
import subprocess
import sys
import time
import unittest

import numpy as np
import scenes
from peer import RELIABLE, Peer, header, struct, take, wait_for
from scenes import BASELINE, CX, CY, FOCAL, HEIGHT, WIDTH

IMAGE, CLOUD = "sensor_msgs/msg/Image", "sensor_msgs/msg/PointCloud2"
INFO, DISPARITY = "sensor_msgs/msg/CameraInfo", "stereo_msgs/msg/DisparityImage"
WALL = np.s_[60:-20, 60:-20]
SKY = np.s_[5:25, 60:-20]
ERROR = 2


def floats(image):
    assert (image.encoding, image.is_bigendian, image.step) == ("32FC1", 0, 4 * image.width)
    return np.frombuffer(bytes(image.data), "<f4").reshape(image.height, image.width)


def points(cloud):
    fields = {"names": [f.name for f in cloud.fields], "offsets": [f.offset for f in cloud.fields]}
    assert all(field.datatype == 7 for field in cloud.fields)
    layout = np.dtype({**fields, "formats": ["<f4"] * len(cloud.fields), "itemsize": cloud.point_step})
    return np.frombuffer(bytes(cloud.data), layout).reshape(cloud.height, cloud.width)


def rotate(q, vector):
    axis = np.array([q.x, q.y, q.z])
    return vector + 2 * np.cross(axis, np.cross(axis, vector) + q.w * np.array(vector))


class NodeTest(unittest.TestCase):
    def start(self, *parameters, images="image_rect"):
        self.ns = "/" + self._testMethodName[5:25].strip("_")
        flags = [word for parameter in ("disparity_range:=64", *parameters) for word in ("-p", parameter)]
        self.node = subprocess.Popen([NODE, "--ros-args", "-r", f"__ns:={self.ns}", *flags])
        self.addCleanup(self.stop)
        self.peer, self.time_ns = Peer(), 10**18
        self.status = self.peer.reader("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        self.images = [self.peer.writer(f"{self.ns}/{side}/{images}", IMAGE) for side in ("left", "right")]
        self.infos = [self.peer.writer(f"{self.ns}/{side}/camera_info", INFO) for side in ("left", "right")]

    def stop(self):
        self.node.send_signal(signal.SIGINT)
        self.addCleanup(self.node.kill)
        self.assertEqual(self.node.wait(30), 0)

    def send(self, scene, skew_ns=0, encoding="rgb8", baseline=BASELINE):
        self.time_ns += 10**8
        for side, (pixels, cx) in enumerate(zip(scene.images, (CX, scene.right_cx), strict=True)):
            stamp = header(self.time_ns + side * skew_ns, f"optical{side}")
            k = [FOCAL, 0, cx, 0, FOCAL, CY, 0, 0, 1]
            p = [FOCAL, 0, cx, -FOCAL * baseline * side, 0, FOCAL, CY, 0, 0, 0, 1, 0]
            roi = struct("sensor_msgs/msg/RegionOfInterest")(0, 0, 0, 0, False)
            lens = "plumb_bob", [scene.k1, 0, 0, 0, 0]
            self.infos[side].write(
                struct(INFO)(stamp, HEIGHT, WIDTH, *lens, k, list(np.eye(3).flat), p, 0, 0, roi)
            )
            self.images[side].write(
                struct(IMAGE)(stamp, HEIGHT, WIDTH, encoding, 0, 3 * WIDTH, pixels.tobytes())
            )

    def receive(self, scene, topics, **sending):
        """One message of each topic, all from the same pair."""
        readers = [
            self.peer.reader(name if name[0] == "/" else f"{self.ns}/{name}", topics[name]) for name in topics
        ]
        by_stamp = {}

        def attempt():
            self.send(scene, **sending)
            time.sleep(0.2)
            for index, reader in enumerate(readers):
                for message in take(reader):
                    stamp = getattr(message, "transforms", [message])[0].header.stamp
                    by_stamp.setdefault((stamp.sec, stamp.nanosec), {})[index] = message
            whole = [found for found in by_stamp.values() if len(found) == len(readers)]
            return whole and [whole[0][index] for index in range(len(readers))]

        return wait_for(attempt, ", ".join(topics))

    def diagnosis(self, holds, scene=None, **sending):
        """The first status from now on for which `holds(status, values)`."""

        def attempt():
            if scene:
                self.send(scene, **sending)
            statuses = [s for array in take(self.status) for s in array.status if s.name.startswith(self.ns)]
            return [s for s in statuses if holds(s, {value.key: value.value for value in s.values})]

        take(self.status)
        return wait_for(attempt, "a diagnosis")[0]

    def set_integer(self, name, number):
        service, kind = f"{self.ns}/vergence/set_parameters", "rcl_interfaces/srv/SetParameters"
        requests = self.peer.writer(f"{service}Request", f"{kind}_Request", prefix="rq")
        replies = self.peer.reader(f"{service}Reply", f"{kind}_Response", RELIABLE, prefix="rr")
        value = struct("rcl_interfaces/msg/ParameterValue")(2, False, number, 0.0, "", b"", [], [], [], [])

        def attempt():
            requests.write(struct(f"{kind}_Request")([struct("rcl_interfaces/msg/Parameter")(name, value)]))
            time.sleep(1)
            return take(replies)

        return wait_for(attempt, "a reply")[-1].results[0]

    def test_offset_principal_points(self):
        """At 2.5 m the disparity is 20 px, which the right principal point makes 30 px in the images."""
        self.start()
        topics = {"disparity": DISPARITY, "depth/image": IMAGE, "depth/camera_info": INFO, "points2": CLOUD}
        message, depth, info, cloud = self.receive(scenes.wall(2.5, right_cx=CX - 10), topics)
        disparity, depth = floats(message.image), floats(depth)
        self.assertEqual({message.header.frame_id, cloud.header.frame_id, info.header.frame_id}, {"optical0"})
        self.assertEqual((message.min_disparity, message.max_disparity), (-10, 53))
        self.assertAlmostEqual(message.f * message.t / np.median(disparity[WALL]), 2.5, delta=0.01)
        self.assertGreater(np.mean(disparity[SKY] < message.min_disparity), 0.99)
        self.assertTrue(np.isfinite(disparity).all())

        # REP 118 and 117: meters along the axis, and NaN where unknown.
        self.assertAlmostEqual(np.nanmedian(depth[WALL]), 2.5, delta=0.01)
        self.assertGreater(np.mean(np.isnan(depth[SKY])), 0.99)
        seen = np.isfinite(depth)
        np.testing.assert_allclose(depth[seen], message.f * message.t / disparity[seen], rtol=1e-5)

        # REP 103: x right, y down, z forward.
        cloud, (rows, columns) = points(cloud), np.nonzero(seen)
        np.testing.assert_array_equal(np.isfinite(cloud["z"]), seen)
        np.testing.assert_allclose(
            cloud["x"][seen], (columns - info.k[2]) / info.k[0] * depth[seen], atol=1e-4
        )
        np.testing.assert_allclose(cloud["y"][seen], (rows - CY) / FOCAL * depth[seen], atol=1e-4)
        blue, green, red, _ = np.ascontiguousarray(cloud["rgb"]).view(np.uint8).reshape(-1, 4).mean(axis=0)
        self.assertTrue(red > green > blue)

    def test_raw_images_with_skewed_stamps(self):
        self.start(
            "rectified:=false", "approximate_sync:=true", f"baseline_m:={BASELINE}", images="image_raw"
        )
        (depth,) = self.receive(
            scenes.wall(2.0, k1=-0.2), {"depth/image": IMAGE}, skew_ns=2 * 10**6, baseline=200
        )
        self.assertGreater(np.mean(np.abs(floats(depth)[WALL] - 2.0) < 0.04), 0.98)

    def test_ground(self):
        self.start()
        topics = {
            "/tf": "tf2_msgs/msg/TFMessage",
            "ground/map": "nav_msgs/msg/OccupancyGrid",
            "ground/scan": "sensor_msgs/msg/LaserScan",
            "ground/lines": CLOUD,
            "ground/seen": CLOUD,
        }
        tree, grid, scan, lines, seen = self.receive(scenes.lawn(), topics)
        (link,) = tree.transforms
        self.assertEqual((link.header.frame_id, link.child_frame_id), ("optical0", grid.header.frame_id))
        shift, sin, cos = link.transform.translation, np.sin(scenes.PITCH), np.cos(scenes.PITCH)
        np.testing.assert_allclose([shift.x, shift.y, shift.z], [0, cos, sin], atol=0.03)
        np.testing.assert_allclose(rotate(link.transform.rotation, [1, 0, 0]), [0, -sin, cos], atol=0.02)
        np.testing.assert_allclose(rotate(link.transform.rotation, [0, 1, 0]), [-1, 0, 0], atol=0.02)

        def cell(x, y):
            corner, size = grid.info.origin.position, grid.info.resolution
            return grid.data[int((y - corner.y) / size) * grid.info.width + int((x - corner.x) / size)]

        self.assertEqual([cell(2.05, 0.05), cell(1.05, 5.05), cell(2.05, scenes.LINE_Y)], [0, -1, 99])
        self.assertIn(100, [cell(x, -0.65) for x in (2.95, 3.05)])

        def range_toward(x, y):
            return scan.ranges[round((np.arctan2(y, x) - scan.angle_min) / scan.angle_increment)]

        self.assertAlmostEqual(range_toward(3, -0.7), np.hypot(3, 0.7), delta=0.2)
        self.assertEqual(range_toward(3, 0.3), np.inf)
        self.assertTrue(np.isnan(range_toward(0.1, 3)))
        self.assertLess(np.abs(points(lines)["y"] - scenes.LINE_Y).max(), 0.25)
        seen = points(seen)
        self.assertLessEqual(
            seen["x"][np.abs(seen["y"] / seen["x"] + 0.7 / 3) < 0.03].max(), scenes.BOX_X + 0.1
        )

    def test_only_subscribed_outputs(self):
        self.start()
        scene = scenes.wall(2.5)
        listener = self.peer.reader("/tf", "tf2_msgs/msg/TFMessage")
        self.diagnosis(lambda status, values: "idle" in status.message and values["processed"] == "0", scene)
        reader = self.peer.reader(f"{self.ns}/disparity", DISPARITY)
        self.diagnosis(
            lambda _, values: values["outputs"] == "{Disparity}" and values["processed"] != "0", scene
        )
        self.assertTrue(take(reader))
        self.assertFalse(take(listener))
        del reader
        self.diagnosis(lambda status, _: "idle" in status.message, scene)

    def test_a_hung_subscriber_is_reported(self):
        self.start()
        reader = f"peer.Peer().reader('{self.ns}/disparity', '{DISPARITY}', peer.RELIABLE)"
        listen = f"import os, peer, signal; r = {reader}; "
        hang = "peer.wait_for(lambda: peer.take(r), 'data'); os.kill(os.getpid(), signal.SIGSTOP)"
        hung = subprocess.Popen([sys.executable, "-B", "-c", listen + hang], cwd=os.path.dirname(__file__))
        self.addCleanup(hung.wait)
        self.addCleanup(hung.kill)
        self.diagnosis(lambda status, _: "holds up disparity" in status.message, scenes.wall(2.5))
        self.receive(scenes.wall(2.5), {"ground/scan": "sensor_msgs/msg/LaserScan"})

    def test_parameters(self):
        self.start("stereo_algorithm:=0", "publish_best_effort:=true", "P1:=200.0")
        scene = scenes.wall(2.5)
        self.assertEqual(self.receive(scene, {"disparity": DISPARITY})[0].max_disparity, 63)
        refusal = self.set_integer("disparity_range", 100000)
        self.assertFalse(refusal.successful)
        self.assertIn("100000", refusal.reason)
        self.assertTrue(self.set_integer("disparity_range", 32).successful)
        self.assertEqual(self.receive(scene, {"disparity": DISPARITY})[0].max_disparity, 31)

    def test_faults_are_named_and_outlived(self):
        self.start()
        scene = scenes.wall(2.5)
        reader = self.peer.reader(f"{self.ns}/disparity", DISPARITY)
        for words, sending in (
            ("approximate_sync", {"skew_ns": 1000}),
            ("32FC1", {"encoding": "32FC1"}),
            ("baseline", {"baseline": 0}),
            ("millimeters", {"baseline": 200}),
        ):
            status = self.diagnosis(lambda status, _, words=words: words in status.message, scene, **sending)
            self.assertEqual(status.level, ERROR)
        self.assertFalse(take(reader))
        self.receive(scene, {"disparity": DISPARITY})
        self.diagnosis(lambda status, _: f"no images come on {self.ns}/left/image_rect" in status.message)


if __name__ == "__main__":
    if sys.argv[1] != "--isolated":
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, __file__, "--isolated"]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *inside, *sys.argv[1:]])
    os.environ.pop("ROS_DOMAIN_ID", None)
    NODE = sys.argv[2]
    unittest.main(argv=[__file__, *sys.argv[3:]])
