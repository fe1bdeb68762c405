"""Times a torch tensor in and a torch tensor out, against the same work in Rust. It needs a GPU.

cargo build --release --example device_memory
python bindings/python/benches/torch_overhead.py target/release/examples/device_memory
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import vergence

WIDTH, HEIGHT, SHIFT = 1280, 720, 20
RUNS, ROUNDS = 1000, 3
ALLOWED_US = 50


def rust_median_us(example, pair):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{side}.pgm") for side in ("left", "right")]
        for path, image in zip(paths, pair, strict=True):
            path.write_bytes(b"P5 %d %d 255\n" % (WIDTH, HEIGHT) + image.tobytes())
        return float(subprocess.check_output([example, *paths, str(RUNS)]).split()[0])


def torch_median_us(engine, tensors):
    stream, times = torch.cuda.Stream(), []
    with torch.cuda.stream(stream):
        for _ in range(RUNS):
            started = time.perf_counter()
            engine.process(*tensors)
            stream.synchronize()
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1e6


def main(example):
    texture = np.random.default_rng(1).integers(0, 256, (HEIGHT, WIDTH + SHIFT), np.uint8)
    pair = texture[:, :WIDTH].copy(), texture[:, SHIFT:].copy()
    engine, tensors = vergence.Engine(backend="cuda"), [torch.from_numpy(image).cuda() for image in pair]
    torch.cuda.synchronize()
    # In turns, so that a change of the card's clock falls on both.
    rounds = [(rust_median_us(example, pair), torch_median_us(engine, tensors)) for _ in range(ROUNDS)]
    rust_us, torch_us = map(statistics.median, zip(*rounds, strict=True))
    print(f"{torch.cuda.get_device_name()}, {WIDTH}x{HEIGHT} gray, default settings")
    print(f"Rust {rust_us:.1f} µs, torch {torch_us:.1f} µs, difference {torch_us - rust_us:.1f} µs")
    return torch_us - rust_us < ALLOWED_US


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1]) else f"the difference is {ALLOWED_US} µs or more")
