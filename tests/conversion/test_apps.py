"""The file as pycoral, Frigate and metadata readers see it. tests/apps/check.py runs the real MediaPipe.

The readers here follow the logic of pycoral's `get_objects` and `read_label_file`, and of Frigate's
`tflite_detect_raw` and `load_labels`.
"""

import re
import zipfile
from itertools import takewhile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import encode, flexbuffers, number_types, packer, table

from ssd_tf.conversion.metadata import detector_metadata
from ssd_tf.conversion.packaging import (
    custom_op,
    in_classic_form,
    label_lines,
    read_flatbuffer,
    with_labels,
    write_flatbuffer,
)
from ssd_tf.lite.detector import DETECTION_OP, Detector
from ssd_tf.lite.images import find_photos, load_image, resize
from ssd_tf.lite.labels import packed_labels
from ssd_tf.lite.shipped import SHIPPED_MODEL

AWKWARD = ["7 up", "traffic light", "crème brûlée", "42", "3:2 print", "猫"]
FRIGATE_ROWS, FRIGATE_FLOOR = 20, 0.4


def invoked(interpreter, image):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image[None])
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def pycoral_reads(interpreter, image, least):
    """Class, score and box as x1, y1, x2, y2 in 0-1. Its latest source ignores the count."""
    outputs = invoked(interpreter, image)
    if signatures := interpreter._get_full_signature_list():
        [named] = (signature["outputs"] for signature in signatures.values())
        outputs = [interpreter.get_tensor(named[f"output_{number}"]) for number in (3, 2, 1)]
    elif outputs[3].size != 1:
        outputs = [outputs[1], outputs[3], outputs[0]]
    rows = zip(*(output[0] for output in outputs[:3]), strict=True)
    return [(int(kind), score, *box[[1, 0, 3, 2]]) for box, kind, score in rows if score >= least]


def frigate_reads(interpreter, image, least):
    """As above. It stops at the first low score, so it needs the best first."""
    boxes, kinds, scores, count = (output[0] for output in invoked(interpreter, image))
    rows = takewhile(lambda row: scores[row] >= least, range(min(int(count), FRIGATE_ROWS)))
    return [(int(kinds[row]), scores[row], *boxes[row, [1, 0, 3, 2]]) for row in rows]


def pycoral_labels(text):
    """Each line is taken to have an id if it can, and a line without one keeps only its first word."""
    labels = {}
    for position, line in enumerate(text.splitlines()):
        word, rest = re.fullmatch(r"([^:\s]*)[:\s]*(.*)", line.strip()).groups()
        labels |= {int(word): rest} if rest and word.isdigit() else {position: word}
    return labels


def frigate_labels(text):
    """The first line decides whether all have ids."""
    lines = [line.partition(" ") for line in text.splitlines()]
    if lines[0][0].isdigit():
        return {int(number): name.strip() for number, _, name in lines}
    return {position: "".join(parts).strip() for position, parts in enumerate(lines)}


def repackaged(folder, floor):
    """The shipped network as the converter leaves it, with this score floor, through today's packaging."""
    model = read_flatbuffer(SHIPPED_MODEL.read_bytes())
    graph, op = model.subgraphs[0], custom_op(model, DETECTION_OP)
    options = flexbuffers.Loads(bytes(op.customOptions)) | {"nms_score_threshold": float(floor)}
    op.customOptions = list(flexbuffers.Dumps(options))
    graph.outputs = [op.outputs[position] for position in (1, 3, 0, 2)]
    for index in graph.outputs:
        graph.tensors[index].shape = []
    signature = schema.SignatureDefT(signatureKey="serving_default", inputs=[])
    signature.outputs = [schema.TensorMapT(f"output_{n}", index) for n, index in enumerate(op.outputs)]
    model.signatureDefs, model.metadata = [signature], None
    metadata = detector_metadata("name", "description", "1.0")
    content = in_classic_form(write_flatbuffer(model), metadata, options["max_detections"])
    names = [*AWKWARD, *(f"class {number}" for number in range(len(AWKWARD), options["num_classes"]))]
    path = folder / f"floor-{floor}.tflite"
    path.write_bytes(with_labels(content, names))
    return path


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """With no floor, any weights fill every row."""
    return repackaged(tmp_path_factory.mktemp("apps"), 0)


@pytest.fixture(scope="module")
def pictures():
    blocks = [np.random.default_rng(side).integers(0, 256, (side, side, 3), np.uint8) for side in (1, 4, 12)]
    return [resize(picture, *Detector(threads=1).input_size) for picture in blocks]


def assert_read_as_detector_does(reader, path, images, least):
    """Gives how many detections each image had."""
    detector, interpreter = Detector(path, least, threads=1), Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    counts = []
    for image in images:
        found = detector(image)
        expected = np.column_stack([found.class_id, found.confidence, found.xyxy / len(image)])
        if reader is frigate_reads:
            expected = expected[np.argsort(-found.confidence, kind="stable")[:FRIGATE_ROWS]]
        rows = np.reshape(reader(interpreter, image, least), (-1, 6))
        rows[:, 2:] = rows[:, 2:].clip(0, 1)
        np.testing.assert_allclose(rows, expected, atol=1e-6)
        counts.append(len(found))
    return counts


@pytest.mark.parametrize("reader", [pycoral_reads, frigate_reads])
class TestReaders:
    def test_a_full_output(self, reader, crowded, pictures):
        assert min(assert_read_as_detector_does(reader, crowded, pictures, 0)) > FRIGATE_ROWS

    def test_a_busy_frame_leaves_no_ghosts_in_the_next(self, reader, crowded, pictures, tmp_path):
        detector = Detector(crowded, 0, threads=1)
        best = max(detector(picture).confidence.max() for picture in pictures)
        counts = assert_read_as_detector_does(reader, repackaged(tmp_path, best), pictures * 2, 1e-3)
        assert min(counts) < max(counts)

    def test_the_shipped_file_on_real_photos(self, reader, shared):
        size = Detector(threads=1).input_size
        photos = find_photos(shared / "data" / "voc07" / "JPEGImages")[:6]
        images = [resize(load_image(photo), *size) for photo in photos]
        assert sum(assert_read_as_detector_does(reader, SHIPPED_MODEL, images, FRIGATE_FLOOR)) > 0

    def test_the_output_order_matters_to_it(self, reader, crowded, pictures, tmp_path):
        model = read_flatbuffer(crowded.read_bytes())
        model.subgraphs[0].outputs = [model.subgraphs[0].outputs[position] for position in (0, 2, 1, 3)]
        (tmp_path / "swapped.tflite").write_bytes(write_flatbuffer(model))
        with pytest.raises(AssertionError):
            assert_read_as_detector_does(reader, tmp_path / "swapped.tflite", pictures[:1], 0)


@pytest.mark.parametrize("parser", [pycoral_labels, frigate_labels])
def test_the_numbered_label_file_survives_names_that_break_the_plain_one(parser):
    expected = dict(enumerate(AWKWARD))
    assert parser(label_lines(AWKWARD, numbered=True).decode()) == expected
    assert parser(label_lines(AWKWARD[:1]).decode()) == {7: "up"}
    assert parser(label_lines(["a\nb", "c"], numbered=True).decode()) == {0: "a b", 1: "c"}
    assert parser(label_lines(["été", "cat"]).decode()) == {0: "été", 1: "cat"}


class Table(table.Table):
    """A table of metadata_schema.fbs, read by field slot. An absent number is 0."""

    def field(self, slot):
        return self.Offset(4 + 2 * slot)

    def number(self, slot):
        return self.GetSlot(4 + 2 * slot, 0, number_types.Uint8Flags)

    def text(self, slot):
        return self.String(self.Pos + self.field(slot)).decode()

    def numbers(self, slot, flags):
        return self.GetVectorAsNumpy(flags, self.field(slot)).tolist()

    def child(self, slot):
        return Table(self.Bytes, self.Indirect(self.Pos + self.field(slot)))

    def children(self, slot):
        start, length = self.Vector(self.field(slot)), self.VectorLen(self.field(slot))
        return [Table(self.Bytes, self.Indirect(start + 4 * position)) for position in range(length)]


@pytest.fixture(params=["shipped", "repackaged"])
def export(request):
    return SHIPPED_MODEL if request.param == "shipped" else request.getfixturevalue("crowded")


def test_the_metadata_says_what_mediapipe_requires(export):
    model = read_flatbuffer(export.read_bytes())
    [content] = (bytes(model.buffers[m.buffer].data) for m in model.metadata if m.name == b"TFLITE_METADATA")
    assert content[4:8] == b"M001"
    [graph] = Table(content, encode.Get(packer.uoffset, content, 0)).children(3)
    [image], outputs = graph.children(2), graph.children(3)
    assert (image.child(3).number(0), image.child(3).child(1).number(0)) == (2, 1)  # an image, RGB
    normalisation = image.children(4)[0].child(1)
    assert [normalisation.numbers(slot, number_types.Float32Flags) for slot in (0, 1)] == [[0], [1]]

    assert [output.text(0) for output in outputs] == ["location", "category", "score", "number of detections"]
    assert [output.child(3).number(0) for output in outputs] == [3, 1, 1, 1]  # a box, then features
    box = outputs[0].child(3).child(1)
    assert box.numbers(0, number_types.Uint32Flags) == [1, 0, 3, 2]  # where left, top, right and bottom are
    assert (box.number(1), box.number(2)) == (1, 0)  # edges, as shares of the image

    [labels] = outputs[1].children(6)
    assert labels.number(2) == 3  # TENSOR_VALUE_LABELS
    with zipfile.ZipFile(export) as archive:
        assert archive.getinfo(labels.text(0)).compress_type == zipfile.ZIP_STORED
        names = archive.read(labels.text(0)).decode().splitlines()
    assert len(names) == flexbuffers.Loads(bytes(custom_op(model, DETECTION_OP).customOptions))["num_classes"]


def test_the_tensors_have_their_types_and_shapes_before_the_first_run(crowded):
    interpreter = Interpreter(str(crowded), num_threads=1)
    [image], outputs = interpreter.get_input_details(), interpreter.get_output_details()
    assert (image["dtype"], image["quantization"]) == (np.uint8, (1, 0))
    rows = outputs[0]["shape"][1]
    assert [output["shape"].tolist() for output in outputs] == [[1, rows, 4], [1, rows], [1, rows], [1]]
    assert {output["dtype"] for output in outputs} == {np.float32}


def test_packed_names_are_kept_whole(crowded):
    assert list(packed_labels(crowded)[: len(AWKWARD)]) == AWKWARD
