"""The static check, on edits of the shipped file; and the compile step, on a stand-in for the compiler."""

import json
import os
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from ssd_tf.conversion.edgetpu import edgetpu_offenders
from ssd_tf.conversion.edgetpu_compiler import compile_for_edgetpu, require_compiler
from ssd_tf.conversion.packaging import read_flatbuffer, write_flatbuffer
from ssd_tf.errors import UserError
from ssd_tf.lite.detector import Detector
from ssd_tf.lite.shipped import SHIPPED_MODEL

MAP = [1, 6, 6, 8]


def table(kind, **fields):
    instance = getattr(schema, f"{kind}T")()
    assert fields.keys() <= vars(instance).keys()
    vars(instance).update(fields)
    return instance


class Edit:
    """The shipped file, open for changes."""

    def __init__(self):
        self.model = read_flatbuffer(SHIPPED_MODEL.read_bytes())
        self.graph = self.model.subgraphs[0]

    def places(self, name):
        wanted = getattr(schema.BuiltinOperator, name)
        codes = [self.model.operatorCodes[op.opcodeIndex].builtinCode for op in self.graph.operators]
        return [place for place, code in enumerate(codes) if code == wanted]

    def tensor(self, given):
        """A list is the shape of a computed int8 tensor, and an array is a constant."""
        constant = isinstance(given, np.ndarray)
        tensor = table(
            "Tensor",
            shape=list(given.shape) if constant else given,
            type=getattr(schema.TensorType, given.dtype.name.upper() if constant else "INT8"),
            quantization=table("QuantizationParameters", scale=[0.1], zeroPoint=[-128]),
        )
        if constant:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(table("Buffer", data=np.frombuffer(given.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def insert(self, name, inputs, output, options=None):
        """Makes this op number 3."""
        builtin = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = table("OperatorCode", builtinCode=builtin, deprecatedBuiltinCode=min(builtin, 127))
        code.customCode = name if builtin == schema.BuiltinOperator.CUSTOM else None
        op = table("Operator", opcodeIndex=len(self.model.operatorCodes), builtinOptions=options)
        op.inputs = [-1 if given is None else self.tensor(given) for given in inputs]
        op.outputs = [self.tensor(output)]
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self.model.operatorCodes.append(code)
        self.graph.operators.insert(3, op)
        return self

    def offenders(self):
        return edgetpu_offenders(write_flatbuffer(self.model))


def ints(*values):
    return np.array(values, np.int32)


def filled(shape, value=0):
    return np.full(shape, value, np.int8)


def test_the_shipped_file_has_no_offender():
    assert edgetpu_offenders(SHIPPED_MODEL.read_bytes()) == []


def test_a_version_past_the_compilers_names_every_op_that_has_it():
    edit = Edit()
    places = edit.places("CONV_2D")
    code = edit.model.operatorCodes[edit.graph.operators[places[0]].opcodeIndex]
    code.version = 5
    assert edit.offenders() == []
    code.version = 6
    reason = "is version 6, and the compiler knows none past 5"
    assert edit.offenders() == [f"CONV_2D (op {place}) {reason}" for place in places]


@pytest.mark.parametrize(
    "fields, reason",
    [
        ({"type": schema.TensorType.FLOAT32}, "works on float32"),
        ({"type": schema.TensorType.INT16}, "works on int16"),
        ({"type": schema.TensorType.INT32}, "works on int32"),
        ({"shapeSignature": [-1, 50, 20]}, "dynamic shape, [-1, 50, 20]"),
        ({"shape": [1, 9, 9, 2, 20]}, "only the last three sizes"),
        ({"shape": [2, 9, 9, 20]}, "only the last three sizes"),
        ({"shape": [1, 1, 9, 9, 20]}, None),
    ],
)
def test_tensors_up_to_the_last_op_before_post_processing_are_checked(fields, reason):
    edit = Edit()
    [place] = edit.places("LOGISTIC")
    vars(edit.graph.tensors[edit.graph.operators[place].outputs[0]]).update(fields)
    offenders = edit.offenders()
    assert len(offenders) == bool(reason)
    assert all(line.startswith(f"LOGISTIC (op {place}) ") and reason in line for line in offenders)


@pytest.mark.parametrize("name", ["HARD_SWISH", "TILE", "GELU", "FlexErf", "DEQUANTIZE"])
def test_an_op_that_coral_does_not_list_is_named(name):
    offenders = Edit().insert(name, [MAP], MAP).offenders()
    assert offenders == [f"{name} (op 3) is not an op that the Edge TPU has"]


KERNEL, ROW = filled((8, 1, 1, 8)), [1, 8]
CONV, JOIN = table("Conv2DOptions"), table("ConcatenationOptions")
DENSE, SLICE = table("FullyConnectedOptions"), table("StridedSliceOptions")
BOUNDS = [MAP, ints(0, 0, 0, 0), ints(*MAP)]


# Each row: an op, a form of it that Coral allows, what to change in that form, and the objection.
@pytest.mark.parametrize(
    "name, inputs, output, options, change, reason",
    [
        ("CONV_2D", [MAP, KERNEL, None], MAP, CONV, {"inputs": [MAP, [1, 1, 1, 8]]}, "is computed"),
        ("CONV_2D", [MAP, KERNEL], MAP, CONV, {"inputs": [MAP, KERNEL.astype("float32")]}, "float32"),
        ("CONV_2D", [MAP, KERNEL], MAP, CONV,
            {"options": table("Conv2DOptions", dilationWFactor=2)}, "dilated"),
        ("TRANSPOSE_CONV", [ints(*MAP), KERNEL, MAP], MAP, None,
            {"inputs": [[4], KERNEL, MAP]}, "is computed"),
        ("MAX_POOL_2D", [MAP], MAP, table("Pool2DOptions"),
            {"options": table("Pool2DOptions", fusedActivationFunction=1)}, "fused activation"),
        ("CONCATENATION", [MAP, MAP], MAP, JOIN,
            {"options": table("ConcatenationOptions", fusedActivationFunction=1)}, "fused activation"),
        # The zero point is -128, so that is how these tensors write 0.
        ("CONCATENATION", [MAP, filled(MAP, -128)], MAP, JOIN, {"inputs": [MAP, filled(MAP)]}, "a constant"),
        ("CONCATENATION", [MAP] * 3, MAP, JOIN, {"inputs": [MAP, MAP, filled(MAP, -128)]}, "a constant"),
        ("FULLY_CONNECTED", [ROW, filled((8, 8))], ROW, DENSE, {"output": [6, 8]}, "one-dimensional"),
        ("FULLY_CONNECTED", [ROW, filled((8, 8))], ROW, DENSE,
            {"options": table("FullyConnectedOptions", weightsFormat=1)}, "default format"),
        ("MEAN", [MAP, ints(1, 2)], ROW, None, {"inputs": [MAP, ints(-4)]}, "batch"),
        ("MEAN", [MAP, ints(-1)], [1, 6, 6], None, {"inputs": [[1, 6, 6, 6], ints(-1)]}, "multiple of 4"),
        ("SUM", [[1, 6, 6, 6], ints(3)], [1, 6, 6], None, {"inputs": [MAP, ints(0)]}, "batch"),
        ("PACK", [ROW, ROW], [1, 2, 8], table("PackOptions", axis=1),
            {"options": table("PackOptions")}, "batch"),
        ("PAD", [ROW, ints([0, 0], [1, 1])], ROW, None, {"inputs": [ROW, ints([0, 1], [0, 0])]}, "batch"),
        ("PRELU", [MAP, filled((1, 1, 8))], MAP, None, {"inputs": [MAP, filled((6, 6, 8))]}, "slopes"),
        ("SOFTMAX", [[1, 16_000]], ROW, None, {"inputs": [[1, 16_001]]}, "16,000"),
        ("SOFTMAX", [ROW], ROW, None, {"inputs": [[1, 3000, 21]]}, "works on [1, 3000, 21]"),
        ("SPLIT", [ints(3), MAP], MAP, None, {"inputs": [ints(0), MAP]}, "batch"),
        ("SQUEEZE", [[1, 5, 10]], [5, 10], None, {"inputs": [[5, 1, 10]]}, "leading"),
        ("STRIDED_SLICE", [*BOUNDS, ints(1, 1, 1, 1)], MAP, SLICE,
            {"inputs": [*BOUNDS, ints(1, 2, 2, 1)]}, "stride"),
        ("STRIDED_SLICE", [*BOUNDS, ints(1, 1, 1, 1)], MAP, SLICE,
            {"options": table("StridedSliceOptions", newAxisMask=1)}, "new axis"),
        ("RESHAPE", [MAP, ints(12, 12)], MAP, None, {"name": "RESIZE_NEAREST_NEIGHBOR"}, "some sizes"),
    ],
)  # fmt: skip
def test_each_limit_of_corals_table(name, inputs, output, options, change, reason):
    allowed = {"name": name, "inputs": inputs, "output": output, "options": options}
    assert Edit().insert(**allowed).offenders() == []
    [offender] = Edit().insert(**allowed | change).offenders()
    assert offender.startswith(f"{change.get('name', name)} (op 3) ")
    assert reason in offender


# Like the compiler, it writes NAME_edgetpu.tflite and .log to the current folder, without the labels' zip.
STAND_IN = """
import json, sys
from pathlib import Path
plan = json.loads(Path(__file__).with_name("plan.json").read_text())
[source] = map(Path, sys.argv[1:])
assert not sys.argv[1].startswith("-")
content = source.read_bytes()
if plan["model"]:
    Path(f"{source.stem}_edgetpu.tflite").write_bytes(content[: content.rindex(b"PK\\3\\4")])
if plan["log"]:
    Path(f"{source.stem}_edgetpu.log").write_text(plan["log"])
print("Edge TPU Compiler version 16.0.384591198")
print("Started a compilation timeout timer of 180 seconds.")
print(plan["says"], file=sys.stderr if plan["status"] else sys.stdout)
sys.exit(plan["status"])
"""
MAPPED, WRONG_TYPE = "Mapped to Edge TPU", "Operation is working on an unsupported data type"
USUAL = [
    ("CONV_2D", 50, MAPPED),
    ("CUSTOM", 1, WRONG_TYPE),
    ("ADD", 7, MAPPED),
    ("DEQUANTIZE", 2, WRONG_TYPE),
]
OFF_CHIP = "Off-chip memory used for streaming uncached model parameters: "


@pytest.fixture
def export(tmp_path):
    path = tmp_path / "out" / "-s $(my) 'cells' é.v2.tflite"
    path.parent.mkdir()
    path.write_bytes(SHIPPED_MODEL.read_bytes())
    return path


@pytest.fixture
def install_compiler(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(rows=USUAL, says=OFF_CHIP + "0.00B", status=0, model=True):
        head = (
            "Edge TPU Compiler version 16.0.384591198\nInput: model.tflite\nOutput: model_edgetpu.tflite\n\n"
        )
        lines = [("Operator", "Count", "Status\n"), *(rows or [])]
        log = rows and head + "".join(f"{op:<31}{times:<11}{status}\n" for op, times, status in lines)
        plan = {"log": log, "says": says, "status": status, "model": model}
        (folder / "plan.json").write_text(json.dumps(plan), encoding="ascii")
        (folder / "stand_in.py").write_text(STAND_IN, encoding="ascii")
        command = f'"{sys.executable}" -S "{folder / "stand_in.py"}"'
        name, text = (
            (".bat", f"@{command} %*") if os.name == "nt" else ("", f'#!/bin/sh\nexec {command} "$@"')
        )
        launcher = folder / f"edgetpu_compiler{name}"
        launcher.write_text(text, encoding="utf-8")
        launcher.chmod(0o755)
        return launcher

    return install


def test_the_compiled_file_lands_beside_the_export_with_its_labels(install_compiler, export):
    install_compiler()
    target = export.with_name("-s $(my) 'cells' é.v2_edgetpu.tflite")
    assert compile_for_edgetpu(export).splitlines() == [
        "Edge TPU 57 of 60 ops",
        "CPU      1 CUSTOM, 2 DEQUANTIZE: the post-processing, which always stays there",
        f"Wrote {target}",
    ]
    assert set(export.parent.iterdir()) == {export, target}
    assert Detector(target, threads=1).classes == Detector(export, threads=1).classes != ()


def test_what_slows_a_coral_is_reported(install_compiler, export):
    later = "More than one subgraph is not supported"
    install_compiler([*USUAL, ("CONV_2D", 12, later)], says=OFF_CHIP + "1.25MiB")
    lines = compile_for_edgetpu(export).splitlines()
    assert lines[0] == "Edge TPU 57 of 72 ops"
    assert lines[2] == f"CPU      12 CONV_2D: {later}"
    assert lines[3].startswith("weights  1.25MiB do not fit")


@pytest.mark.parametrize(
    "plan, cause",
    [
        (
            {
                "status": 1,
                "says": "ERROR: Didn't find op 'CONV_2D' version '6'. An older...\nERROR: Registration",
            },
            "(Didn't find op 'CONV_2D' version '6')",
        ),
        (
            {
                "status": 1,
                "says": "ERROR: Restored plan.\nCompilation failed: Large tensors.\nCompilation failed!",
            },
            "(Large tensors)",
        ),
        ({"status": 1, "says": "Internal compiler error. Aborting! "}, "(Internal compiler error)"),
        ({"status": 3}, "(exit status 3)"),
        ({"model": False}, "wrote no model or no log"),
        ({"rows": None}, "wrote no model or no log"),
        ({"rows": [("CONV_2D", 50, WRONG_TYPE)]}, "put no op"),
    ],
)
def test_a_failure_gives_its_cause_and_leaves_no_file(install_compiler, export, plan, cause):
    install_compiler(**plan)
    with pytest.raises(UserError) as raised:
        compile_for_edgetpu(export)
    assert cause in str(raised.value)
    assert str(export) in str(raised.value)
    assert list(export.parent.iterdir()) == [export]


def test_a_missing_compiler_says_where_to_get_it(install_compiler, export):
    for step in (require_compiler, lambda: compile_for_edgetpu(export)):
        with pytest.raises(UserError, match=r"not on the PATH; install it from https://coral\.ai"):
            step()
    launcher = install_compiler()
    assert require_compiler() == launcher


@pytest.mark.skipif(os.name == "nt", reason="a batch file always starts")
def test_a_compiler_for_another_machine_is_named(install_compiler, export):
    install_compiler().write_bytes(b"\x7fELF")
    with pytest.raises(UserError, match=r"edgetpu_compiler does not start .*x86-64 Linux"):
        compile_for_edgetpu(export)


def test_a_missing_export_is_named(install_compiler, tmp_path):
    install_compiler()
    with pytest.raises(UserError, match=r"cannot read .*gone\.tflite"):
        compile_for_edgetpu(tmp_path / "gone.tflite")
