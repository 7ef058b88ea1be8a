"""Runs the camera runner on both TFLite runtimes' ARM wheels under qemu, and compares with this machine.

Needs Debian 12 with qemu-user-static, and uv. It shows that results agree, not how fast a Pi is.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

EDGE = Path(__file__).resolve().parent
QEMU = "qemu-aarch64-static"
REQUIREMENTS = {"litert": "requirements.txt", "tflite-runtime": "requirements-tflite-runtime.txt"}
BOOKWORM_NUMPY = "numpy==1.24.2"  # What a Pi's environment inherits from the system.
# LiteRT reads this file to choose its kernels, and crashes on an x86 one. These are a Pi 4's values.
CPUINFO = (
    "processor\t: {}\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n"
    "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)
# Kernels round differently on each CPU, which moves int8 scores by a few steps and can let a neighbouring
# prior win NMS. So each sure detection must reappear on the other side, above a lower threshold.
SURE, THRESHOLD, SCORE_TOLERANCE, BOX_TOLERANCE = 0.5, 0.35, 0.08, 0.1

Frames = list[list[dict[str, Any]]]


def unpack_python(work: Path) -> Path:
    """Unpacks Debian's arm64 Python, using apt with its own state so that the system's is untouched."""
    root, state = work / "root", work / "apt"
    if (root / "proc" / "cpuinfo").exists():
        return root
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Debug::NoLocking": "true",
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    wanted = ["--download-only", "--no-install-recommends", "python3.11", "libstdc++6"]
    subprocess.run([*apt, "install", *wanted], check=True)
    for package in (state / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc" / "cpuinfo").write_text("".join(map(CPUINFO.format, range(4))), encoding="ascii")
    return root


def install_wheels(requirements: Path, target: Path) -> None:
    platform = ["--python-platform", "aarch64-manylinux_2_36", "--python-version", "3.11"]
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--only-binary", ":all:"]
    wanted = ["-r", str(requirements), BOOKWORM_NUMPY]
    subprocess.run([*install, *platform, "--target", str(target), *wanted], check=True)


def detect(python: list[str], arguments: list[str]) -> Frames:
    command = [*python, str(EDGE / "run_camera.py"), "--json", "--threshold", str(THRESHOLD), *arguments]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line)["detections"] for line in lines]


def alike(first: dict[str, Any], second: dict[str, Any]) -> bool:
    x1, y1, x2, y2 = first["box"]
    shift = max(abs(a - b) for a, b in zip(first["box"], second["box"], strict=True))
    return (
        first["label"] == second["label"]
        and abs(first["score"] - second["score"]) <= SCORE_TOLERANCE
        and shift <= BOX_TOLERANCE * max(x2 - x1, y2 - y1)
    )


def reappearances(frames: Frames, others: Frames) -> list[bool]:
    return [
        any(alike(detection, other) for other in candidates)
        for frame, candidates in zip(frames, others, strict=True)
        for detection in frame
        if detection["score"] >= SURE
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="photos or a video in which the model finds something")
    parser.add_argument("--model", help="default: the shipped one")
    parser.add_argument("--max-frames", default="10", help="default: %(default)s")
    parser.add_argument("--work", type=Path, default=EDGE.parent / "build" / "arm", help="for downloads")
    args = parser.parse_args()
    if not shutil.which(QEMU):
        parser.exit(2, f"error: {QEMU} is missing; run `sudo apt install qemu-user-static`.\n")
    arguments = ["--source", args.source, "--max-frames", args.max_frames, "--threads", "1", "--no-window"]
    arguments += ["--model", args.model] if args.model else []
    expected = detect([sys.executable], arguments)
    work = args.work.resolve()
    root = unpack_python(work)
    agreed = True
    for runtime, requirements in REQUIREMENTS.items():
        install_wheels(EDGE / requirements, work / runtime)
        qemu = [QEMU, "-cpu", "cortex-a72", "-L", str(root), "-E", f"PYTHONPATH={work / runtime}"]
        actual = detect([*qemu, str(root / "usr/bin/python3.11"), "-S"], arguments)
        matches = reappearances(expected, actual) + reappearances(actual, expected)
        print(f"{runtime}: {sum(matches)} of {len(matches)} sure detections, counted from both sides, agree")
        agreed &= bool(matches) and all(matches)
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
