"""tensorflow-datasets. It downloads and describes a data set, whose records are then read where they lie."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ssd_tf.data.drafts import Box, Draft, Units
from ssd_tf.data.problems import Problems
from ssd_tf.data.readers.example_proto import Record, read_records
from ssd_tf.errors import UserError
from ssd_tf.lite.runtime import native_stderr_silenced

NAME = "tensorflow-datasets"


def read(name: str, problems: Problems) -> tuple[list[str], list[Draft]]:
    """The declared classes, and every photo of every labelled split."""
    try:
        with native_stderr_silenced():
            import tensorflow  # noqa: F401  (tfds would import it later, noisily)
            import tensorflow_datasets as tfds
    except ImportError:
        raise UserError(
            f"tfds:{name} needs its library; run `pip install tensorflow-datasets importlib_resources`."
        ) from None
    # Its Google Cloud mirror stalls for minutes where it is out of reach, and there is no public switch.
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    try:
        with redirect_stdout(sys.stderr):
            try:  # A copy on disk comes first, even of an older version: a new one is gigabytes.
                builder = tfds.core.read_only_builder.builder_from_files(name)
            except tfds.core.registered.DatasetNotFoundError:
                builder = tfds.builder(name)
            schema = _Schema(name, builder.info.features, tfds.features)
            if not builder.is_prepared():
                builder.download_and_prepare(file_format="tfrecord")
    except UserError:
        raise
    except Exception as error:  # it raises many kinds, from a wrong name to a failed download
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise UserError(f"tfds:{name} cannot be loaded ({cause}); check its name and the network.") from None
    classes = schema.classes(builder.info.features)
    drafts = []
    for split, info in builder.info.splits.items():
        records = (record for file in info.filepaths for record in read_records(Path(file)))
        found = [schema.draft(record, split, index, classes) for index, record in enumerate(records)]
        if any(draft.boxes for draft in found):
            drafts += found
        else:
            problems.add("Split with no labels, left out", f"tfds:{name}", f"{split}, {len(found):,} photos")
    return classes, drafts


class _Schema:
    """Which features hold the photo, the boxes and their classes."""

    def __init__(self, name: str, features: Any, kinds: Any) -> None:
        self._kinds = kinds
        flat = dict(self._flatten(features, ""))
        images = [key for key, feature in flat.items() if isinstance(feature, kinds.Image)]
        boxes = [key for key, feature in flat.items() if isinstance(feature, kinds.BBoxFeature)]
        if not images or not boxes:
            raise UserError(f"tfds:{name} has no photos with boxes; choose a detection set such as voc/2007.")
        self.image = "image" if "image" in images else images[0]
        self.boxes = boxes[0]
        self.group = self.boxes.removesuffix(self.boxes.rpartition("/")[2])
        labels = (self.group + key for key in ("label", "type", "category", "category_id"))
        self.label = next((key for key in labels if isinstance(flat.get(key), kinds.ClassLabel)), None)

    def _flatten(self, feature: Any, key: str) -> Iterator[tuple[str, Any]]:
        if isinstance(feature, self._kinds.Sequence):
            yield from self._flatten(feature.feature, key)
        elif isinstance(feature, self._kinds.FeaturesDict):
            for name, child in feature.items():
                yield from self._flatten(child, f"{key}/{name}" if key else name)
        else:
            yield key, feature

    def classes(self, features: Any) -> list[str]:
        """A set with no classes, such as wider_face, has one, named after its boxes."""
        if self.label is None:
            return [self.group.rstrip("/") or "object"]
        return list(dict(self._flatten(features, ""))[self.label].names)

    def draft(self, record: Record, split: str, index: int, classes: list[str]) -> Draft:
        corners = record.get(self.boxes)
        zeros = [0] * (len(corners) // 4)
        labels = record.get(self.label) if self.label else zeros
        difficult = record.get(f"{self.group}is_difficult") or zeros
        crowd = record.get(f"{self.group}is_crowd") or record.get(f"{self.group}is_group_of") or zeros
        boxes = []
        for row, label in enumerate(labels):
            y1, x1, y2, x2 = corners[4 * row : 4 * row + 4]
            name = classes[label] if label >= 0 else ""
            boxes.append(Box(name, x1, y1, x2, y2, difficult[row] == 1, crowd[row] == 1))
        photo = record.photo(self.image, next(iter(record.texts("image/filename")), f"{split} {index}"))
        return Draft(record.file, (), boxes, Units.FRACTIONS, splits=(split,), embedded=photo)
