#!/usr/bin/env python3
"""Measure vergence, and rewrite the tables and the plot of docs/performance.md.

    scripts/performance.py gpu                      speed on this machine's card
    scripts/performance.py cpu                      speed on its processor, beside OpenCV's
    scripts/performance.py accuracy --data FOLDER   error on KITTI, Middlebury and ETH3D scenes

The measurements are kept in docs/performance.json, so each part can be taken on another machine.
With no part named, only the page is made again. The plot needs matplotlib, and `cpu` needs OpenCV.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ROWS = [
    ("640x480", 64),
    ("1024x440", 128),
    ("1242x375", 128),
    ("1280x720", 128),
    ("1600x1200", 256),
    ("1920x1080", 256),
]
PLOTTED_ROW = ROWS.index(("1280x720", 128))
MATCHERS = [
    f"{one} {preset}" for one in ("sgm", "learned", "ssd") for preset in ("fast", "balanced", "accurate")
]
# These cost what their `balanced` does.
TIMED = [name for name in MATCHERS if name not in ("learned accurate", "ssd accurate")]
SETS = {"kitti2015": "KITTI 2015", "middlebury2014q": "Middlebury 2014 Q", "eth3d": "ETH3D"}
FRAME_RUNS = "1000"
MATCHER_RUNS = "100"
CPU_RUNS = "11"
CPU_ROWS = [ROWS[0], ROWS[2]]
PEER_CORES = 2
WHOLE_FRAME = "disparity,lines,map"

# The peers on one H100 80GB, and on the same scenes; docs/performance.md gives their versions and settings.
PEER_MS = {
    "libSGM 4 paths": [0.833, 1.120, 1.356, 1.592, 3.674, 3.867],
    "libSGM 8 paths": [1.024, 1.513, 1.677, 2.217, 5.943, 6.549],
    "OpenCV BM": [0.310, 0.603, 0.621, 0.790, 1.933, 2.077],
}
PEER_MIB = {"libSGM 4 paths": [84, 226, 234, 464, 1904, 2054]}
# Error, density and wrong, for each of SETS.
PEER_SCORES = {
    "libSGM 4 paths": [[6.69, 91.8, 4.02], [16.95, 91.7, 12.30], [13.64, 94.5, 11.11]],
    "libSGM 8 paths": [[7.09, 90.5, 4.15], [17.40, 91.9, 12.82], [11.38, 96.1, 9.36]],
    "OpenCV BM": [[10.75, 50.7, 3.78], [17.14, 80.0, 7.67], [18.09, 56.7, 5.18]],
    "OpenCV SGBM 3-way": [[9.77, 89.6, 5.71], [16.30, 87.4, 10.05], [20.59, 90.6, 16.52]],
}
PEER_OF = {"sgm accurate": "libSGM 8 paths", "ssd fast": "OpenCV BM", "ssd balanced": "OpenCV BM"}

Json = dict[str, Any]


def call(command: Sequence[str]) -> Json:
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed: {done.stderr.strip()}")
    report: Json = json.loads(done.stdout)
    return report


def flags_of(name: str) -> list[str]:
    matcher, preset = name.split()
    return ["--matcher", matcher, "--preset", preset]


def measure_gpu(binary: str) -> Json:
    bench = [binary, "bench", "--backend", "cuda"]
    rows = {
        name: [[*bench, *flags_of(name), "--size", size, "--disparities", str(count)] for size, count in ROWS]
        for name in TIMED
    }
    frames = {
        name: [*bench, *flags_of(name), "--write", WHOLE_FRAME]
        for name in ("learned balanced", "sgm fast", "sgm balanced")
    }
    frames |= {
        name: [*bench, "--write", f"{WHOLE_FRAME},{kind}"]
        for name, kind in (("and the pose", "trajectory"), ("and the local map", "local-map"))
    }
    lines = [*bench, "--size", "1600x1200", "--write", "lines"]
    # Compiling comes first and in parallel, so that every timed run has the card alone and a warm cache.
    everything = [
        *(row for commands in rows.values() for row in commands),
        *frames.values(),
        lines,
    ]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda command: call([*command, "--runs", "1"]), everything))
    matchers = {
        name: [call([*row, "--runs", MATCHER_RUNS]) for row in commands] for name, commands in rows.items()
    }

    def kept(report: Json) -> Json:
        keys = ["compute_ms", "latency_ms", "pageable_latency_ms", "frames_per_second", "first_result_ms"]
        return {key: report[key] for key in keys}

    lines_report = call([*lines, "--runs", MATCHER_RUNS])
    return {
        "card": matchers[TIMED[0]][0]["device"].removeprefix("cuda, on "),
        "matcher_ms": {
            name: [round(row["matcher_ms"], 4) for row in reports] for name, reports in matchers.items()
        },
        "device_mib": {
            name: [round(row["device_bytes"] / 2**20) for row in reports]
            for name, reports in matchers.items()
        },
        "frames": {name: kept(call([*command, "--runs", FRAME_RUNS])) for name, command in frames.items()},
        "lines": {key: round(lines_report[key], 3) for key in ("lines_ms", "polylines_ms")},
    }


def opencv_ms(pair: Sequence[Any], disparities: int) -> Json:
    import cv2

    bm = cv2.StereoBM.create(disparities, 11)
    bm.setUniquenessRatio(10)
    bm.setSpeckleRange(32)
    sgbm = cv2.StereoSGBM.create(0, disparities, 3, 72, 288, 1, 15, 10, 0, 2, cv2.STEREO_SGBM_MODE_SGBM_3WAY)

    def median_ms(matcher: Any) -> float:
        matcher.setSpeckleWindowSize(100)
        times = []
        for _ in range(int(CPU_RUNS)):
            start = time.perf_counter()
            matcher.compute(*pair)
            times.append(1000 * (time.perf_counter() - start))
        return round(statistics.median(times), 2)

    return {"OpenCV SGBM 3-way": median_ms(sgbm), "OpenCV BM": median_ms(bm)}


def measure_cpu(binary: str) -> Json:
    bench = [binary, "bench", "--backend", "cpu", "--runs", CPU_RUNS]
    cores = sorted(os.sched_getaffinity(0))
    scaling = [call([*bench, "--threads", str(count)]) for count in (1, len(cores))]
    os.sched_setaffinity(0, cores[:PEER_CORES])
    import cv2

    cv2.setNumThreads(PEER_CORES)
    rows = []
    for size, disparities in CPU_ROWS:
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{side}.png" for side in ("left", "right")]
            pair = []
            for side, path in zip(("left", "right"), paths, strict=True):
                sample: Any = cv2.imread(str(ROOT / f"data/course/{side}/000000.jpg"), cv2.IMREAD_GRAYSCALE)
                pair.append(cv2.resize(sample, [int(length) for length in size.split("x")]))
                cv2.imwrite(path, pair[-1])
            ours = {
                name: round(
                    call([*bench, *paths, *flags_of(name), "--disparities", str(disparities)])["matcher_ms"],
                    2,
                )
                for name in ("sgm fast", "sgm balanced", "learned balanced", "ssd fast")
            }
        whole = call([*bench, "--size", size, "--disparities", str(disparities), "--write", WHOLE_FRAME])
        ours["sgm balanced, from raw frames to disparity, lines and map"] = round(
            whole["latency_ms"]["median"], 2
        )
        rows.append(ours | opencv_ms(pair, disparities))
    os.sched_setaffinity(0, cores)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else "processor",
        "cores": len(cores),
        "matcher_ms": rows,
        "scaling": [round(run["matcher_ms"], 2) for run in scaling],
    }


def measure_accuracy(binary: str, data: Path) -> Json:
    def scores(name: str) -> list[list[float]]:
        sets = {found["name"]: found for found in call([binary, "eval", str(data), *flags_of(name)])["sets"]}
        if missing := SETS.keys() - sets.keys():
            raise SystemExit(f"{data} lacks the folders {', '.join(sorted(missing))}")
        return [[round(sets[folder][key], 2) for key in ("error", "density", "wrong")] for folder in SETS]

    return {name: scores(name) for name in MATCHERS}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def accuracy_tables(accuracy: Json) -> dict[str, str]:
    rows = (
        [name, *(f"{e:.2f} / {d:.1f} / {w:.2f}" for e, d, w in sets)]
        for name, sets in (accuracy | PEER_SCORES).items()
    )
    return {"accuracy": table(["matcher", *SETS.values()], rows)}


def cpu_tables(cpu: Json) -> dict[str, str]:
    sizes = [f"{size}x{count}".replace("x", "×") for size, count in CPU_ROWS]
    rows = ([name, *(f"{row[name]:.1f}" for row in cpu["matcher_ms"])] for name in cpu["matcher_ms"][0])
    one, many = cpu["scaling"]
    return {
        "cpu": f"Milliseconds on {PEER_CORES} cores of an {cpu['processor']}, "
        "in one run:\n\n"
        + table(["matcher", *sizes], rows)
        + f"\n\nAt 1280×720×128, `sgm balanced` takes {one:.1f} ms on one core "
        f"and {many:.1f} ms on {cpu['cores']}."
    }


def gpu_tables(gpu: Json) -> dict[str, str]:
    sizes = [f"{size}x{count}".replace("x", "×") for size, count in ROWS]

    def speedup(name: str) -> str:
        if name in PEER_MS:
            return ""
        peer = PEER_OF.get(name, "libSGM 4 paths")
        ratios = [theirs / ours for theirs, ours in zip(PEER_MS[peer], gpu["matcher_ms"][name], strict=True)]
        return f"{statistics.geometric_mean(ratios):.1f}× ({min(ratios):.1f}×) {peer}"

    times = (
        [name, *(f"{ms:.3f}" for ms in row), speedup(name)]
        for name, row in (gpu["matcher_ms"] | PEER_MS).items()
    )
    frames = gpu["frames"]
    figures = {
        "latency, median": lambda run: f"{run['latency_ms']['median']:.3f} ms",
        "latency, 99th percentile": lambda run: f"{run['latency_ms']['p99']:.3f} ms",
        "latency from ordinary memory, median": lambda run: f"{run['pageable_latency_ms']['median']:.3f} ms",
        "all stages on the device": lambda run: f"{run['compute_ms']:.3f} ms",
        "frames per second, pipelined": lambda run: f"{run['frames_per_second']:.0f}",
        "driver's context to first result": lambda run: f"{run['first_result_ms']:.0f} ms",
    }
    return {
        "matchers": f"On one {gpu['card']}:\n\n"
        + table(["matcher", *sizes, "speedup: geometric mean (least)"], times),
        "memory": table(
            ["matcher", *sizes[PLOTTED_ROW::2]],
            ([name, *row[PLOTTED_ROW::2]] for name, row in (gpu["device_mib"] | PEER_MIB).items()),
        ),
        "frames": table(
            ["", *frames], ([name, *map(figure, frames.values())] for name, figure in figures.items())
        ),
        "lines": f"At 1600×1200 the line stages take {gpu['lines']['lines_ms']} ms, "
        f"and the polylines {gpu['lines']['polylines_ms']} ms on the host.",
    }


def plot(gpu: Json, accuracy: Json, path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for times, scores, color in (
        (gpu["matcher_ms"], accuracy, "tab:blue"),
        (PEER_MS, PEER_SCORES, "tab:gray"),
    ):
        for name, row in times.items():
            point = row[PLOTTED_ROW], statistics.mean(error for error, _, _ in scores[name])
            axes.plot(*point, "o", color=color)
            offset = (6, -11) if name in ("libSGM 8 paths", "ssd fast", "learned balanced") else (6, 3)
            axes.annotate(name, point, xytext=offset, textcoords="offset points", color=color)
    axes.set(
        xscale="log",
        xlabel=f"milliseconds at 1280×720×128, {gpu['card']}",
        ylabel="error in %, mean of three sets",
    )
    axes.set(xlim=(0.04, 6), ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3, which="both")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=["gpu", "cpu", "accuracy"])
    parser.add_argument("--data", type=Path, help="a folder that `vergence eval` reads")
    parser.add_argument("--binary", default=str(ROOT / "target/release/vergence"))
    args = parser.parse_args()
    if args.part == "accuracy" and not args.data:
        parser.error("accuracy needs --data")
    store, page = ROOT / "docs/performance.json", ROOT / "docs/performance.md"
    measured: Json = json.loads(store.read_text()) if store.exists() else {}
    if args.part:
        parts: dict[str, Callable[[str], Json]] = {
            "gpu": measure_gpu,
            "cpu": measure_cpu,
            "accuracy": lambda binary: measure_accuracy(binary, args.data),
        }
        measured[args.part] = parts[args.part](args.binary)
        store.write_text(json.dumps(measured) + "\n")
    gpu, accuracy = measured.get("gpu"), measured.get("accuracy")
    text = page.read_text()
    for part, tables in {"gpu": gpu_tables, "cpu": cpu_tables, "accuracy": accuracy_tables}.items():
        for name, block in tables(measured[part]).items() if part in measured else ():
            text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{block}\n\g<2>", text)
    page.write_text(text)
    if gpu and accuracy:
        plot(gpu, accuracy, ROOT / "docs/images/performance.png")


if __name__ == "__main__":
    main()
