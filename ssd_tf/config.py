"""Every setting, as frozen dataclasses read from YAML. The defaults are those of `edge320`."""

import dataclasses
import difflib
import math
import os
import types
import typing
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from ssd_tf.errors import UserError

_PACKAGE = Path(__file__).parent
# The wheel carries the presets inside the package; a checkout has them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
DEFAULT_PRESET = "edge320"


def _within(default: Any, low: float, high: float = math.inf) -> Any:
    """A setting whose numbers must all lie from `low` to `high`."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class ModelConfig:
    backbone: Literal["mobilenet_v4", "mobilenet_v2", "vgg16"] = "mobilenet_v4"
    style: Literal["edge", "ssd", "ssdlite"] = "edge"
    image_size: int = _within(288, 64, 2048)
    width: int = _within(128, 8, 1024)


@dataclass(frozen=True)
class PriorConfig:
    sizes: tuple[float, ...] = _within((0.1, 0.22, 0.45, 0.8), 1e-3, 2)
    scale_range: tuple[float, float] | None = _within(None, 1e-3, 2)
    ratios: tuple[tuple[float, ...], ...] = _within(((), (), (), ()), 1, 20)
    steps: tuple[float, ...] | None = _within(None, 1)
    clip: bool = False
    variances: tuple[float, float] = _within((0.1, 0.2), 1e-3)
    fit: bool = False

    @property
    def sizes_in_force(self) -> tuple[float, ...]:
        """`sizes`, or the paper's formula over `scale_range`, with a step more for the last larger square."""
        if self.scale_range is None:
            return self.sizes
        (smallest, largest), maps = self.scale_range, len(self.ratios)
        return tuple(smallest + (largest - smallest) * k / max(maps - 1, 1) for k in range(maps + 1))


@dataclass(frozen=True)
class LossConfig:
    matching: Literal["task_aligned", "overlap"] = "task_aligned"
    positive_iou: float = _within(0.5, 0.01, 1)
    negative_iou: float | None = _within(None, 0.01, 1)
    kind: Literal["focal", "multibox"] = "focal"
    negatives_per_positive: float = _within(3.0, 0)
    box_weight: float = _within(2.0, 0)
    balance: float = _within(1.0, 0, 1)

    @property
    def background(self) -> bool:
        """Whether scores are a softmax whose first column is the background."""
        return self.kind == "multibox"


@dataclass(frozen=True)
class AugmentConfig:
    recipe: Literal["mosaic", "paper", "none"] = "mosaic"
    scale: tuple[float, float] = _within((0.62, 1.6), 0.1, 10)
    aspect: float = _within(1.3, 1, 4)
    mosaic: float = _within(0.5, 0, 1)
    adapt: bool = True
    mirror: bool = True
    colour: float = _within(1.0, 0, 2)


@dataclass(frozen=True)
class TrainConfig:
    init: str = "voc"
    epochs: int | None = _within(None, 1)
    total_steps: int | None = _within(None, 1)
    patience: int | None = _within(None, 1)
    batch_size: int = _within(16, 1)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = _within(2e-3, 1e-8)
    weight_decay: float = _within(0.05, 0)
    backbone_rate: float = _within(0.05, 1e-4, 1)
    frozen_blocks: int = _within(8, 0)
    frozen_statistics: bool | None = None
    seed: int = _within(0, 0, 2**31 - 1)

    @property
    def statistics_are_frozen(self) -> bool:
        """Unless told, a backbone keeps its statistics if it learns too slowly to outgrow them."""
        return self.backbone_rate <= 0.1 if self.frozen_statistics is None else self.frozen_statistics


@dataclass(frozen=True)
class DetectConfig:
    score_floor: float = _within(0.02, 0, 1)
    iou: float = _within(0.5, 0.01, 1)
    max_detections: int | None = _within(None, 1, 10_000)


@dataclass(frozen=True)
class Config:
    model: ModelConfig = ModelConfig()
    priors: PriorConfig = PriorConfig()
    loss: LossConfig = LossConfig()
    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()
    detect: DetectConfig = DetectConfig()

    def updated(self, settings: Mapping[str, Any], origin: str = "The config") -> "Config":
        """A copy with `settings` applied. Keys are nested, `section.key`, or a bare key."""
        config = self
        for name, value in _flatten(settings):
            section, setting = _find(name, origin)
            value = _checked(value, setting, f"{origin} sets {name} to {value!r}")
            part = dataclasses.replace(getattr(config, section), **{setting.name: value})
            config = dataclasses.replace(config, **{section: part})
        return config

    def adapted_to_init(self) -> "Config":
        """Random weights have nothing worth slowing down or freezing."""
        thawed = {"backbone_rate": 1, "frozen_blocks": 0, "frozen_statistics": False}
        return self.updated(thawed) if self.train.init == "none" else self

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_dict(), sort_keys=False, default_flow_style=None, allow_unicode=True)


_SETTINGS = {
    f"{section.name}.{setting.name}": (section.name, setting)
    for section in dataclasses.fields(Config)
    for setting in dataclasses.fields(typing.cast(type, section.type))
}


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_config(
    source: str | os.PathLike[str] = DEFAULT_PRESET,
    assignments: Iterable[str] = (),
    defaults: Config | None = None,
) -> Config:
    """Reads a preset or a YAML file, which may name a preset as its `base`, then `key=value` strings."""
    path = PRESETS / f"{source}.yaml" if source in preset_names() else Path(source)
    if not path.is_file():
        raise UserError(f"{source} is not a config file or a preset; use one of {', '.join(preset_names())}.")
    settings = _parse(path.read_bytes(), str(path)) or {}
    if not isinstance(settings, dict):
        raise UserError(f"{path} is not a config; write it as `key: value` lines.")
    base = settings.pop("base", None)
    if base is not None and base not in preset_names():
        raise UserError(f"{path} has the unknown base {base!r}; use one of {', '.join(preset_names())}.")
    start = load_config(base) if base else defaults or Config()
    return assigned(start.updated(settings, str(path)), assignments)


def assigned(config: Config, assignments: Iterable[str]) -> Config:
    """`config` with the `key=value` strings of --set applied."""
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment} has no value; write it as key=value.")
        config = config.updated({key.strip(): _parse(value, f"--set {assignment}")}, "--set")
    return config


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if repeated := [key for key, count in Counter(keys).items() if count > 1]:
            raise yaml.YAMLError(f"it has the key {repeated[0]!r} twice")
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{origin} is not valid YAML ({' '.join(str(error).split())}); mend it.") from None


def _flatten(settings: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        elif value is not None or not hasattr(Config, str(key)):  # A section may be left empty.
            yield str(key), value


def _find(name: str, origin: str) -> tuple[str, dataclasses.Field]:
    bare = {full.partition(".")[2]: full for full in _SETTINGS}
    if (full := bare.get(name, name)) in _SETTINGS:
        return _SETTINGS[full]
    close = difflib.get_close_matches(name.rpartition(".")[2], bare, 1)
    cure = f"did you mean {bare[close[0]]}?" if close else "docs/config.md lists the keys."
    raise UserError(f"{origin} has the unknown key {name!r}; {cure}")


def _checked(value: Any, setting: dataclasses.Field, claim: str) -> Any:
    low, high = setting.metadata.get("range", (-math.inf, math.inf))
    try:
        return _convert(value, setting.type, low, high)
    except ValueError as wanted:
        raise UserError(f"{claim}; give {wanted}.") from None


def _convert(value: Any, kind: Any, low: float, high: float) -> Any:
    """`value` as the annotated `kind`, or a ValueError that says what was wanted."""
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _convert(value, members[0], low, high)
    if origin is Literal:
        if value not in members:
            raise ValueError(f"one of {', '.join(members)}")
        return value
    if origin is tuple:
        fixed = members[-1] is not Ellipsis
        if not isinstance(value, list | tuple) or (fixed and len(value) != len(members)):
            raise ValueError(f"a list of {len(members)} numbers" if fixed else "a list, in square brackets")
        return tuple(_convert(item, members[0], low, high) for item in value)
    if kind in (bool, str):
        if not isinstance(value, kind):
            raise ValueError("true or false" if kind is bool else "text")
        return value
    try:
        number = float(str(value))  # YAML reads 1e-3 as text.
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and low <= number <= high and kind(number) == number):
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise ValueError(f"a {'whole ' * (kind is int)}number {span}")
    return kind(number)
