"""Runs every benchmark, and so reproduces the speed figures in docs/benchmarks.md. Use an idle machine."""

import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PARTS = ("latency", "runner", "commands", "data", "training")


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--voc", type=path, required=True, help="PASCAL VOC, with its JPEGImages folder")
    parser.add_argument("--video", type=path, required=True)
    parser.add_argument("--peer", type=path, required=True, help="the uint8 .tflite file to compare with")
    parser.add_argument("--torch-python", type=path, help="a Python with torchvision, to compare training")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    arguments = {
        "latency": ["small", "medium", "large", args.peer, "--photos", args.voc / "JPEGImages"],
        "runner": [args.video, "--peer", args.peer],
        "commands": ["--voc", args.voc, "--video", args.video, "--peer", args.peer],
        "data": [],
        "training": [args.voc, *(["--torch-python", args.torch_python] if args.torch_python else [])],
    }
    for part in args.only:
        print(f"\n# {part}", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{part}", *arguments[part]]
        if code := subprocess.call(command, cwd=ROOT):
            raise SystemExit(code)


if __name__ == "__main__":
    main()
