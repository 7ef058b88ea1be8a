"""Exports a model, and checks the written file against it before giving it its name."""

import hashlib
import os
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ssd_tf import __version__
from ssd_tf.atomic import replacing
from ssd_tf.conversion.edgetpu import edgetpu_offenders
from ssd_tf.conversion.flex import flex_detector, join
from ssd_tf.conversion.graph import convert, convert_combined_nms, write_saved_model
from ssd_tf.conversion.metadata import detector_metadata
from ssd_tf.conversion.packaging import in_classic_form, with_labels
from ssd_tf.conversion.report import Report, describe_contract, write_companions
from ssd_tf.data.records import Example, Split
from ssd_tf.data.unbatch import unbatch
from ssd_tf.errors import UserError
from ssd_tf.lite.detector import BaseDetector, Detector
from ssd_tf.lite.files import make_folder
from ssd_tf.lite.images import resize
from ssd_tf.lite.timing import median_latency_ms
from ssd_tf.model.detector import FunctionDetector, keras_detector
from ssd_tf.model.ssd import SSD
from ssd_tf.model.transfer import float32_copy
from ssd_tf.scoring.models import score_detector

KINDS = ("int8", "float16", "float32", "flex", "saved-model")
CALIBRATION_PHOTOS = 150
MOST_SCORED_PHOTOS = 1500
LEAST_DETECTIONS = 100
# An export has collapsed if its AP50 is below float's by both this many points and this share.
COLLAPSE = 10, 0.2


def export_tflite(
    model: SSD,
    path: str | os.PathLike[str],
    calibration: Any = None,
    validation: Any = None,
    kind: str = "int8",
    **settings: Any,
) -> Report:
    """Writes `model` to `path`, with a report, labels and a sample beside it. `model` is not changed.

    Args:
        calibration: the training photos, as a split or as the tf.data batches that `fit` takes.
        validation: photos to score the file on, in the same forms; by default the calibration photos.
        kind: one of KINDS. "saved-model" writes a folder.
        settings: `score_floor`, `iou`, `max_detections` or `image_size`, in place of the config's.
    """
    path = Path(path)
    training = _as_split(calibration, model, "training")
    _check_request(path, kind, training)
    scored = (
        _as_split(validation, model, "validation")
        if validation is not None
        else _some(training, CALIBRATION_PHOTOS)
    )
    scored = _some(scored, MOST_SCORED_PHOTOS)
    crowded = max((len(example.labels) for example in chain(training.examples, scored.examples)), default=0)
    most = model.config.detect.max_detections or max(LEAST_DETECTIONS, 2 * crowded)
    model = float32_copy(model, **{"max_detections": most} | settings)
    size, fingerprint = model.config.model.image_size, _fingerprint(training.examples)
    images = np.array(
        [resize(each.load((size, size)), size, size) for each in _some(training, CALIBRATION_PHOTOS).examples]
    )
    float_ap = _score(keras_detector(model), scored)

    make_folder(path.parent)
    with replacing(path) as draft:
        detector = _write(model, kind, images, draft, fingerprint)
        exported_ap = _score(detector, scored)
        if float_ap and exported_ap:
            _check_accuracy(float_ap["ap50"], exported_ap["ap50"], path)
        report = Report(
            file=path.name,
            kind=kind,
            version=__version__,
            data_fingerprint=fingerprint,
            size_bytes=sum(file.stat().st_size for file in (draft, *draft.rglob("*")) if file.is_file()),
            latency_ms=_latency(detector, images),
            scored_on=f"{len(scored):,} photos ({scored.name})" if float_ap else None,
            float_ap=float_ap,
            exported_ap=exported_ap,
            edgetpu_offenders=edgetpu_offenders(draft.read_bytes()) if kind == "int8" else None,
            classes=model.classes,
            contract=describe_contract(
                size, model.postprocess.max_detections, isinstance(detector, Detector)
            ),
        )
    write_companions(path, report, detector, scored.examples)
    return report


def _check_request(path: Path, kind: str, training: Split) -> None:
    if kind not in KINDS:
        raise UserError(f"{kind!r} is not a kind of export; use one of {', '.join(KINDS)}.")
    if kind in ("int8", "flex") and not len(training):
        raise UserError(f"{path} needs training photos to calibrate int8 on; give calibration=data.train.")
    if kind == "saved-model" and path.exists():
        raise UserError(f"{path} already exists; remove it, or name a new folder for the SavedModel.")
    if kind != "saved-model" and (path.suffix != ".tflite" or path.is_dir()):
        raise UserError(f"{path} is not a name for a TFLite file; give one that ends in .tflite.")


def _write(model: SSD, kind: str, images: np.ndarray, path: Path, fingerprint: str | None) -> BaseDetector:
    """Writes the export, and opens what was written."""
    size = model.config.model.image_size
    if kind == "saved-model":
        write_saved_model(model, path)
        loaded = tf.saved_model.load(str(path))
        return FunctionDetector(lambda batch: loaded.serve(batch), model.classes, size)
    content = convert(model, kind, images)
    if kind == "flex":
        content = join(content, convert_combined_nms(model))
    else:
        description = f"SSD object detector. Training data fingerprint: {fingerprint or 'unknown'}."
        metadata = detector_metadata("ssd-tf", description, __version__)
        content = in_classic_form(content, metadata, model.postprocess.max_detections)
    path.write_bytes(with_labels(content, model.classes))
    return flex_detector(path.read_bytes(), model) if kind == "flex" else Detector(path, threads=1)


def _as_split(photos: Any, model: SSD, name: str) -> Split:
    if isinstance(photos, Split):
        return photos
    if photos is not None and not isinstance(photos, tf.data.Dataset):
        raise UserError(
            f"The {name} photos are a {type(photos).__name__}; give data.train or tf.data batches."
        )
    batches = () if photos is None else photos.as_numpy_iterator()
    examples = chain.from_iterable(unbatch(*batch) for batch in batches)
    return Split(list(islice(examples, 2 * CALIBRATION_PHOTOS)), model.classes, name)


def _some(split: Split, most: int) -> Split:
    """A seeded sample, since files are often sorted by scene or class."""
    if len(split) <= most:
        return split
    chosen = np.sort(np.random.default_rng(0).choice(len(split), most, replace=False))
    return Split([split.examples[index] for index in chosen], split.classes, f"a sample of {split.name}")


def _fingerprint(examples: Sequence[Example]) -> str | None:
    """Changes with any photo or label, but not with their order, names or place."""
    digests = sorted(
        hashlib.sha256(str(each.fingerprint).encode() + each.boxes.tobytes() + each.labels.tobytes()).digest()
        for each in examples
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16] if digests else None


def _score(detector: BaseDetector, split: Split) -> dict[str, Any] | None:
    if not len(split):
        return None
    scores = score_detector(detector, split)
    per_class = {name: round(value, 2) for name, value in scores.per_class.items()}
    return {"ap50": round(scores.ap50, 2), "ap": round(scores.ap or 0, 2), "per_class": per_class}


def _latency(detector: BaseDetector, images: np.ndarray) -> float | None:
    if not isinstance(detector, Detector) or not len(images):
        return None
    return round(median_latency_ms([detector], list(images), runs=30)[0], 2)


def _check_accuracy(before: float, after: float, path: Path) -> None:
    if before - after > max(COLLAPSE[0], COLLAPSE[1] * before):
        raise UserError(
            f"{path} was not written, because AP50 fell from {before:.1f} to {after:.1f} in conversion; "
            "calibrate on photos like those that it is scored on, or export --float16."
        )
