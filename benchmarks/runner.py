"""Measures the camera runner on a video: speed against a plain loop, start-up time, and memory.

Needs psutil, and ffmpeg to repeat the video for the memory run. Run it on an idle machine.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

import cv2
import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.plain_loop import best_scores  # noqa: E402
from ssd_tf.lite.options import positive_int  # noqa: E402


def plain_loop_fps(peer: Path, video: Path, threads: int) -> float:
    """The loop of most tutorials. Its start-up is not counted, though the runner's is."""
    results = best_scores(peer, video, threads)
    next(results)
    start = perf_counter()
    return sum(1 for _ in results) / (perf_counter() - start)


def runner_lines(args: argparse.Namespace, video: Path, *extra: str) -> Iterator[psutil.Popen]:
    """Runs the runner with JSON output, yielding its process as each line arrives."""
    command = [sys.executable, str(ROOT / "edge" / "run_camera.py"), "--json", "--source", str(video), *extra]
    command += ["--threads", str(args.threads), *(["--model", str(args.model)] if args.model else [])]
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        for _ in process.stdout:
            yield process
    if process.returncode:
        raise SystemExit(process.returncode)


def report_speed(args: argparse.Namespace) -> None:
    ours, plain, first = [], [], []
    for _ in range(args.rounds):  # In turns, so that a change in the machine's load falls on both.
        start = perf_counter()
        arrivals = [perf_counter() - start for _ in runner_lines(args, args.video)]
        ours.append(len(arrivals) / (perf_counter() - start))
        first.append(arrivals[0])
        plain.append(plain_loop_fps(args.peer, args.video, args.threads))
    print(f"Medians of {args.rounds} round(s) of {len(arrivals)} frames, with {args.threads} thread(s):")
    print(f"  runner, whole process  {median(ours):7.1f} frames a second")
    print(f"  plain loop over peer   {median(plain):7.1f} frames a second")
    print(f"  ratio                  {median(ours) / median(plain):7.2f}")
    print(f"  first result after     {median(first):7.2f} s", flush=True)


def report_memory(args: argparse.Namespace) -> None:
    frames = args.memory_frames
    length = cv2.VideoCapture(str(args.video)).get(cv2.CAP_PROP_FRAME_COUNT)
    samples = {}
    with tempfile.TemporaryDirectory() as folder:
        long_video = Path(folder) / "long.mkv"
        repeat = ["-stream_loop", str(math.ceil(frames / length)), "-i", str(args.video.absolute())]
        subprocess.run(["ffmpeg", "-v", "error", *repeat, "-an", "-c", "copy", long_video], check=True)
        # The run goes on a little, so that the process is still there at the last sample.
        lines = runner_lines(args, long_video, "--max-frames", str(frames + 1000))
        for frame, process in enumerate(lines, 1):
            if frame <= frames and frame % max(1, frames // 100) == 0:
                samples[frame] = process.memory_info().rss / 1e6
    print(f"Resident memory, at most {max(samples.values()):.1f} MB in {len(samples)} samples:")
    for frame in list(samples)[::-10][::-1]:
        print(f"  frame {frame:>7}  {samples[frame]:6.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--peer", type=Path, required=True, help="the plain loop's uint8 .tflite file")
    parser.add_argument("--model", type=Path, help="the runner's (default: the shipped one)")
    parser.add_argument("--threads", type=positive_int, default=1, help="for both (default: 1)")
    parser.add_argument("--rounds", type=positive_int, default=3, help="default: 3")
    parser.add_argument("--memory-frames", type=int, default=50_000, help="0 skips it (default: 50000)")
    args = parser.parse_args()
    report_speed(args)
    if args.memory_frames > 0:
        report_memory(args)


if __name__ == "__main__":
    main()
