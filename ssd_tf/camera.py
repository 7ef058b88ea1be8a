"""Run a TFLite detector on a camera, stream, video or photos."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ssd_tf.cli import run_command
from ssd_tf.errors import UserError
from ssd_tf.lite import options

if TYPE_CHECKING:
    from ssd_tf.lite.preview import Preview
    from ssd_tf.lite.runner import Runner
    from ssd_tf.lite.window import Window

BENCHMARK_FRAMES = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", type=Path, metavar="FILE", help="a .tflite file, or small, medium (the default) or large")
    add("--labels", type=Path, metavar="FILE", help="class names, for a model that has none inside")
    add(
        "--source",
        default=os.environ.get("SSD_TF_SOURCE") or None,
        help="a camera's number, picamera, an RTSP or HTTP URL, a video, a photo or a folder "
        "(default: $SSD_TF_SOURCE, or else the first camera found)",
    )
    # Otherwise argparse would refuse a URL given without --source, and print its password in doing so.
    add("source", nargs="?", default=argparse.SUPPRESS, metavar="SOURCE", help="the same as --source")
    add("--resolution", type=options.resolution, metavar="WxH", help="the frame size to ask of a camera")
    options.add_result_arguments(parser)
    add("--save", type=Path, metavar="FILE", help="save annotated frames: a video, a photo or a folder")
    add("--collect", type=Path, metavar="DIR", help="save clean frames that have detections, with VOC labels")
    add("--collect-every", type=float, default=2.0, metavar="S", help="seconds between those (default: 2)")
    add("--serve", action="store_true", help="serve a live page")
    add("--host", default="127.0.0.1", help="0.0.0.0 opens the page to other devices, with a token")
    add("--port", type=int, default=8000, help="the page's port (default: 8000)")
    add(
        "--window",
        action=argparse.BooleanOptionalAction,
        help="show a window (default: if there is a display and no other output is chosen)",
    )
    add("--benchmark", action="store_true", help="print the time that each stage takes")
    add("--threads", type=options.positive_int, metavar="N", help="default: all cores but one, at most 4")
    add("--max-frames", type=options.positive_int, metavar="N", help="stop after this many frames")


def run(args: argparse.Namespace) -> None:
    import cv2

    from ssd_tf.lite.detector import Detector
    from ssd_tf.lite.runner import Runner
    from ssd_tf.lite.sources import Photos, open_source
    from ssd_tf.lite.stream import Stream

    cv2.setNumThreads(1)  # Its idle threads spin, on cores that the model needs.
    detector = Detector(args.model, args.threshold, args.threads, args.labels)
    classes = options.chosen_classes(args.classes, detector.classes)
    if not detector.classes:
        _note(f"{detector.path} has no class names inside, so classes are numbered; name them with --labels.")
    source = open_source(args.source, args.resolution)
    max_frames = args.max_frames or (BENCHMARK_FRAMES if args.benchmark and source.live else None)
    recording = bool(args.json or args.save or args.collect or args.benchmark)
    with options.notes_on_stderr(), Runner(Stream(detector, source, classes)) as runner:
        window = _add_viewers(runner, args, wants_window=not (recording or args.serve))
        watched = bool(window or args.serve)
        _add_records(runner, args, watched)
        runner.run(max_frames, window, paced=watched and not (recording or source.live))
        if window and isinstance(source, Photos) and not (recording or max_frames):
            runner.linger(window)
    if args.benchmark:
        _print_benchmark(runner, detector.threads, to_stderr=args.json)


def _add_viewers(runner: "Runner", args: argparse.Namespace, wants_window: bool) -> "Window | None":
    from ssd_tf.lite.preview import Preview

    preview = Preview(runner.stream.source.name)
    window = None
    if args.window or (wants_window and args.window is None):
        window = _open_window(preview, required=bool(args.window))
    if window:
        runner.cleanup.callback(window.close)
    if args.serve:
        from ssd_tf.lite.server import serving

        page = serving(preview, args.host, args.port, os.environ.get("SSD_TF_TOKEN"))
        _note(f"Live page: {runner.cleanup.enter_context(page)}")
    if window or args.serve:
        runner.outputs.append(preview.publish)
    return window


def _open_window(preview: "Preview", required: bool) -> "Window | None":
    from ssd_tf.lite.window import Window

    try:
        return Window(preview)
    except UserError as error:
        if required:
            raise
        _note(f"Printing counts only, as {error}")
        return None


def _add_records(runner: "Runner", args: argparse.Namespace, watched: bool) -> None:
    from ssd_tf.lite.collecting import Collector
    from ssd_tf.lite.reporting import CountPrinter, print_json
    from ssd_tf.lite.saving import open_saver

    if args.save:
        runner.add_saver(open_saver(args.save, runner.stream.source))
    if args.collect:
        runner.add_saver(Collector(args.collect, args.collect_every))
    if args.json:
        runner.outputs.append(print_json)
    elif not (watched or args.benchmark):
        runner.outputs.append(CountPrinter())


def _print_benchmark(runner: "Runner", threads: int, to_stderr: bool) -> None:
    from ssd_tf.lite.reporting import ReaderGone, print_line

    lines = [f"{'stage':<14}{'ms a frame':>11}"]
    lines += [f"{stage:<14}{ms:>11.2f}" for stage, ms in runner.stream.stopwatch.mean_ms().items()]
    lines += [f"{runner.fps:.1f} frames a second over {runner.frames} frames, with {threads} thread(s)."]
    with suppress(ReaderGone):
        (_note if to_stderr else print_line)("\n".join(lines))


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    raise SystemExit(run_command("camera"))
