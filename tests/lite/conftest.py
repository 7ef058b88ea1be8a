"""A tiny real detector, built without TensorFlow, and the means to run the camera command on it."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import cv2
import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from ssd_tf.lite.cameras import silence_opencv

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60  # Seconds. Only a failing test waits this long.
TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int8": 9}
QUADRANTS = [[y, x, 0.5, 0.5] for y in (0.25, 0.75) for x in (0.25, 0.75)]
NMS = {
    **{"max_detections": 6, "max_classes_per_detection": 1, "num_classes": 3, "use_regular_nms": True},
    **{"nms_score_threshold": 0.05, "nms_iou_threshold": 0.5},
    **{"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0},
}


# FFmpeg takes its log level once, and here a fixture uses it before the product can.
silence_opencv()


def table(kind, **fields):
    instance = kind()
    vars(instance).update(fields)
    return instance


class Graph:
    def __init__(self):
        self.tensors, self.ops, self.codes, self.buffers = [], [], [], [schema.BufferT()]

    def tensor(self, shape, dtype="float32", scale=None, zero_point=0):
        tensor = table(schema.TensorT, shape=shape, type=TYPES[dtype], name=f"t{len(self.tensors)}")
        if scale:
            tensor.quantization = table(schema.QuantizationParametersT, scale=[scale], zeroPoint=[zero_point])
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, values, dtype="float32"):
        values = np.array(values, dtype)
        index = self.tensor(list(values.shape), dtype)
        self.tensors[index].buffer = len(self.buffers)
        self.buffers.append(table(schema.BufferT, data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def code(self, name):
        number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if number == schema.BuiltinOperator.CUSTOM else None
        self.codes.append(
            table(schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=number, customCode=custom)
        )
        return len(self.codes) - 1

    def op(self, name, inputs, *outputs, **fields):
        code = self.code(name)
        self.ops.append(table(schema.OperatorT, opcodeIndex=code, inputs=inputs, outputs=outputs, **fields))
        return outputs[0]

    def to_bytes(self, image, outputs):
        graph = table(
            schema.SubGraphT, tensors=self.tensors, operators=self.ops, inputs=[image], outputs=outputs
        )
        model = table(
            schema.ModelT, version=3, operatorCodes=self.codes, subgraphs=[graph], buffers=self.buffers
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def colour_model(dtype="uint8", order=(0, 1, 2, 3), quantised_outputs=False, classifier=False, op_code=None):
    """Takes 48x32 pixels. Each quadrant is a box, whose three scores are its mean red, green and blue."""
    graph, shape = Graph(), [1, 32, 48, 3]
    if dtype == "float32":
        image = graph.tensor(shape)
        halved = graph.op("MUL", [image, graph.constant([0.5])], graph.tensor(shape))
        pixels = graph.op("ADD", [halved, graph.constant([0.5])], graph.tensor(shape))
    else:
        image = graph.tensor(shape, dtype, 1 / 255, -128 if dtype == "int8" else 0)
        pixels = graph.op("DEQUANTIZE", [image], graph.tensor(shape))
    pool = table(schema.Pool2DOptionsT, strideH=16, strideW=24, filterHeight=16, filterWidth=24)
    options = {"builtinOptionsType": schema.BuiltinOptions.Pool2DOptions, "builtinOptions": pool}
    means = graph.op("AVERAGE_POOL_2D", [pixels], graph.tensor([1, 2, 2, 3]), **options)
    flat = [1, 12] if classifier else [1, 4, 3]
    scores = graph.op("RESHAPE", [means, graph.constant(flat, "int32")], graph.tensor(flat))
    if classifier:
        return graph.to_bytes(image, [scores])
    outputs = [graph.tensor([]) for _ in range(4)]
    inputs = [graph.constant(np.zeros((1, 4, 4))), scores, graph.constant(QUADRANTS)]
    graph.op("TFLite_Detection_PostProcess", inputs, *outputs, customOptions=list(flexbuffers.Dumps(NMS)))
    if quantised_outputs:
        outputs = [
            graph.op("QUANTIZE", [output], graph.tensor([], "uint8", scale))
            for output, scale in zip(outputs, (1 / 250, 2 / 255, 1 / 255, 6 / 255), strict=True)
        ]
    if op_code:
        graph.code(op_code)
    return graph.to_bytes(image, [outputs[i] for i in order])


@pytest.fixture
def make_model(tmp_path):
    def make(labels=("red", "green", "blue"), **variant):
        path = tmp_path / "colours.tflite"
        path.write_bytes(colour_model(**variant))
        if labels:
            with zipfile.ZipFile(path, "a") as archive:
                archive.writestr("labels.txt", "\n".join(labels))
        return path

    return make


@pytest.fixture
def model(make_model):
    return make_model()


@pytest.fixture
def scene():
    """200x100 pixels, black but for a red top right quarter."""
    image = np.zeros((100, 200, 3), np.uint8)
    image[:50, 100:, 0] = 255
    return image


@pytest.fixture
def video(tmp_path):
    """30 frames at 10 a second. The lit quarter is red, green and blue in turn."""
    path = tmp_path / "turns.avi"
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"MJPG"), 10, (192, 96))
    for index in range(30):
        frame = np.zeros((96, 192, 3), np.uint8)
        frame[:48, 96:, 2 - index % 3] = 255
        writer.write(frame)
    writer.release()
    return path


@pytest.fixture
def read_video():
    def read(path):
        capture = cv2.VideoCapture(str(path))
        frames = []
        while (frame := capture.read()[1]) is not None:
            frames.append(frame[..., ::-1])
        capture.release()
        return frames

    return read


@pytest.fixture
def program():
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture
def spawn():
    """Starts programs, and ends them with the test."""
    processes = []

    def start(*command, **options):
        processes.append(subprocess.Popen([str(word) for word in command], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


class CameraProcess:
    """edge/run_camera.py, whose output can be awaited line by line."""

    def __init__(self, process):
        self.process = process
        self.transcript = []
        self._records, self._notes = queue.Queue(), queue.Queue()
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True)
            for pair in ((process.stdout, self._records), (process.stderr, self._notes))
        ]
        for reader in self._readers:
            reader.start()

    def _read(self, pipe, lines):
        with pipe:
            for line in pipe:
                self.transcript.append(line)
                lines.put(line.strip())
        lines.put(f"ended, having said {self.transcript[-3:]}")

    def record(self):
        return json.loads(self._records.get(timeout=PATIENCE))

    def note(self):
        return self._notes.get(timeout=PATIENCE)

    def wait(self):
        code = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        return code


@pytest.fixture
def runner_script():
    return [sys.executable, str(ROOT / "edge" / "run_camera.py")]


@pytest.fixture
def start_camera(spawn, runner_script):
    def start(*arguments, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENCV_")}
        return CameraProcess(spawn(*runner_script, *arguments, env=inherited | environment, **pipes))

    return start


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
