import numpy as np
import pytest


@pytest.fixture
def pair():
    """A textured plane at a disparity of 10."""
    texture = np.random.default_rng(1).integers(0, 256, (48, 138), np.uint8)
    return texture[:, :128].copy(), texture[:, 10:].copy()


@pytest.fixture
def write_pgm():
    def write(path, image):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"P5 %d %d 255\n" % image.shape[::-1] + image.tobytes())
        return str(path)

    return write
