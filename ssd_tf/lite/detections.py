"""What a detector found in one frame."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes in the frame's own pixels. Index with a mask, a slice or positions to get a part of them."""

    xyxy: np.ndarray  # [N, 4] float32
    confidence: np.ndarray  # [N] float32
    class_id: np.ndarray  # [N] int64, positions in `classes`
    classes: tuple[str, ...]

    @classmethod
    def from_normalised(
        cls,
        boxes: ArrayLike,
        confidence: ArrayLike,
        class_id: ArrayLike,
        classes: Sequence[str],
        width: int,
        height: int,
    ) -> Self:
        """Takes `boxes` as x1, y1, x2, y2 in 0-1, clips them to the frame and scales them to its pixels."""
        clipped = np.asarray(boxes, np.float32).reshape(-1, 4).clip(0, 1)
        return cls(
            clipped * np.array([width, height, width, height], np.float32),
            np.asarray(confidence, np.float32),
            np.asarray(class_id, np.int64),
            tuple(classes),
        )

    @property
    def labels(self) -> list[str]:
        """The name of each detection's class, or its number where the model has no name for it."""
        return [self.classes[i] if i < len(self.classes) else str(i) for i in self.class_id.tolist()]

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, which: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[which])
        return replace(
            self, xyxy=self.xyxy[rows], confidence=self.confidence[rows], class_id=self.class_id[rows]
        )

    def above(self, threshold: float) -> Self:
        """Those that score at least `threshold`."""
        return self[self.confidence >= threshold]

    def only(self, labels: str | Collection[str]) -> Self:
        """Those of the named class or classes."""
        wanted = {labels} if isinstance(labels, str) else labels
        return self[np.array([label in wanted for label in self.labels], bool)]

    def counts(self) -> dict[str, int]:
        """How many there are of each class, the commonest first."""
        return dict(Counter(self.labels).most_common())

    def to_json(self) -> list[dict[str, Any]]:
        """Plain values for `json.dumps`: a label, a score and a box for each detection."""
        return [
            {"label": label, "score": round(score, 4), "box": [round(edge, 1) for edge in box]}
            for label, score, box in zip(
                self.labels, self.confidence.tolist(), self.xyxy.tolist(), strict=True
            )
        ]
