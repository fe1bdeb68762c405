"""Reads frame 0 of a run with independent libraries, and checks that its files agree.

read_back.py DIR, after `--write disparity,depth,cloud,pcd,left,kitti,npy,depth-npy`.
"""

import json
import sys
from pathlib import Path

LIBRARIES_MISSING = 77

try:
    import cv2
    import numpy as np
    from plyfile import PlyData
    from pypcd4 import PointCloud
except ImportError:
    sys.exit(LIBRARIES_MISSING)


def main(out: Path) -> None:
    def image(name: str) -> np.ndarray:
        return np.asarray(cv2.imread(str(out / name), cv2.IMREAD_UNCHANGED))

    camera = json.loads((out / "summary.json").read_text())["geometry"]
    disparity = image("disparity/000000.pfm")
    np.testing.assert_array_equal(disparity, np.load(out / "npy/000000.npy"))
    positive = np.isfinite(disparity) & (disparity > 0)
    np.testing.assert_array_equal(image("kitti/000000.png")[positive], 256 * disparity[positive])

    rows, columns = np.nonzero(np.isfinite(disparity) & (disparity + camera["cx_offset_px"] > 0))
    assert len(rows) > disparity.size / 4
    z = camera["focal_px"] * camera["baseline_m"] / (disparity[rows, columns] + camera["cx_offset_px"])
    np.testing.assert_allclose(np.load(out / "depth-npy/000000.npy")[rows, columns], z, rtol=1e-5)
    millimeters = np.where(z < 65.5355, 1000 * z, 0)
    np.testing.assert_allclose(image("depth/000000.png")[rows, columns], millimeters, atol=0.51)

    x = (columns - camera["cx_px"]) * z / camera["focal_px"]
    y = (rows - camera["cy_px"]) * z / camera["focal_px"]
    colors = np.asarray(cv2.imread(str(out / "left/000000.png")))[rows, columns, ::-1]
    ply = PlyData.read(out / "cloud/000000.ply")["vertex"]
    pcd = PointCloud.from_path(out / "pcd/000000.pcd")
    for cloud in (ply, pcd.pc_data):
        np.testing.assert_allclose([cloud[axis] for axis in "xyz"], [x, y, z], rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(np.transpose([ply["red"], ply["green"], ply["blue"]]), colors)
    np.testing.assert_array_equal(PointCloud.decode_rgb(pcd.pc_data["rgb"].copy()), colors)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
