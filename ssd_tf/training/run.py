"""A run folder: where it is, and what it remembers about its settings and data."""

import itertools
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from ssd_tf.atomic import write_whole
from ssd_tf.config import Config, load_config
from ssd_tf.data.dataset import Dataset, load_dataset
from ssd_tf.data.formats import absolute, is_at_hand
from ssd_tf.errors import UserError
from ssd_tf.lite.files import make_folder
from ssd_tf.stored import FORMAT_VERSION, STORED_DEFAULTS, require_known_format

RUNS = Path("runs")
MODEL_FILE = "model.keras"
RECORD_FILE = "run.json"


@dataclass(frozen=True)
class DataChoice:
    """Which photos a run was trained on."""

    paths: list[str]
    images: list[str] | None = None
    train_split: str | None = None
    val_split: str | None = None

    def load(self, classes: list[str] | None = None) -> Dataset:
        return load_dataset(
            self.paths,
            images=self.images,
            train_split=self.train_split,
            val_split=self.val_split,
            classes=classes,
        )

    def at_hand(self) -> bool:
        return all(map(is_at_hand, (*self.paths, *(self.images or ()))))

    def absolute(self) -> "DataChoice":
        images = self.images and list(map(absolute, self.images))
        return DataChoice(list(map(absolute, self.paths)), images, self.train_split, self.val_split)


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def fresh(cls, folder: Path | None, data: str) -> "Run":
        """A run in `folder`, or under runs/ and named after its `data`. Nothing is written yet."""
        if folder is None:
            name = re.sub(r"[^\w-]+", "_", Path(data).resolve().stem) or "run"
            numbered = (RUNS / f"{name}-{number}" for number in itertools.count(1))
            folder = next(path for path in numbered if not path.exists())
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(
                f"{folder} is already in use; choose another --out, or continue it with --resume."
            )
        return cls(folder)

    @classmethod
    def latest(cls, holding: str) -> "Run":
        """The run under runs/ in which the file `holding` was written last."""
        files = list(RUNS.glob(f"*/{holding}"))
        if not files:
            raise UserError(f"There is no run under {RUNS.resolve()}; name a run folder, or train first.")
        return cls(max(files, key=lambda file: file.stat().st_mtime).parent)

    @property
    def model(self) -> Path:
        return self.folder / MODEL_FILE

    @property
    def checkpoint(self) -> Path:
        return self.folder / "last.npz"

    @property
    def log(self) -> Path:
        return self.folder / "log.csv"

    @property
    def record(self) -> Path:
        return self.folder / RECORD_FILE

    def start(self, config: Config, data: DataChoice, classes: list[str]) -> None:
        record = {"format": FORMAT_VERSION, "classes": classes, "data": asdict(data.absolute())}
        make_folder(self.folder)
        write_whole(self.folder / "config.yaml", config.to_yaml().encode())
        write_whole(self.record, json.dumps(record, indent=2, ensure_ascii=False).encode())

    def config(self) -> Config:
        return load_config(self.folder / "config.yaml", defaults=STORED_DEFAULTS)

    def data(self) -> tuple[DataChoice, list[str]]:
        """The run's data, and its classes."""
        try:
            record = json.loads(self.record.read_bytes())
            require_known_format(record, str(self.folder))
            return DataChoice(**record["data"]), record["classes"]
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(f"{self.folder} has no readable {self.record.name}; name a run folder.") from None


def model_file(path: Path) -> Path:
    """The Keras file of a run folder, or the path itself."""
    if not path.exists():
        raise UserError(f"{path} does not exist; give a run folder or a model file.")
    if path.is_dir() and not Run(path).model.is_file():
        raise UserError(f"{path} has no {MODEL_FILE}; give a run that has finished an epoch.")
    return Run(path).model if path.is_dir() else path
