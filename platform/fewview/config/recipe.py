"""The recipe: every setting of a run, each with its default and the first stage that it affects."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import NonNegativeInt, PositiveInt, ValidationError, ValidationInfo, field_validator

from fewview.config import user_code
from fewview.config.classify import ClassifyKeys
from fewview.config.detect import DetectKeys
from fewview.config.keys import LEVELS, Keys, Level, key, level_of
from fewview.config.tasks import BUILT_IN, TaskSpec, task_spec
from fewview.config.transmit import TransmitKeys
from fewview_base.errors import InputError
from fewview_base.typed_files import MAX_BYTES, format_yaml, parse_yaml, suggestion
from fewview_data.files.location import Location

TaskName = Literal["classify", "detect", "transmit"]
StageName = Literal["task", "selector", "joint"]
STAGES: tuple[StageName, ...] = get_args(StageName)
StudyName = Literal["adaptive", "cameras", "cost", "next_best"]
CODE_KEYS = ("reward", "selector")
CHANGEABLE_KEYS = {"views", "cameras", "precision", "selector"}
"""Keys of the training stages that also have a meaning afterwards."""
NAMED = {file.name.removesuffix(".yaml"): file for file in (files("fewview.config") / "recipes").iterdir()}


class Epsilon(Keys):
    start: float = key(0.95, "selector", "The chance of a random camera when a stage starts.", ge=0, le=1)
    end: float = key(0.05, "selector", "The chance of a random camera when a stage ends.", ge=0, le=1)
    shape: Literal["linear", "cosine", "exponential"] = key("linear", "selector", "How it falls.")


class Recipe(Keys):
    task: TaskName = key(
        "classify", "network", "What is recognised; `transmit` classifies views that cross a link."
    )
    backbone: str = key("resnet18.tv_in1k", "network", "A timm model, or `googlenet`.")
    stages: tuple[StageName, ...] = key(
        STAGES, "evaluation", "The stages to train; `--from` supplies others."
    )

    pretrained: bool = key(True, "task", "Start the backbone from its published weights.")
    weights: str | None = key(None, "task", "A .safetensors file to use in place of the download.")
    seed: int = key(0, "task", "Decides every random choice.", ge=0, lt=2**31)
    cameras: tuple[NonNegativeInt, ...] | None = key(None, "task", "Use only these cameras.", min_length=1)
    epochs: int = key(10, "task", "Passes over the training split in each stage.", ge=1)
    batch: int = key(16, "task", "Samples in a step, over all workers together.", ge=1)
    train_views: tuple[PositiveInt, PositiveInt] | None = key(
        (1, 4), "task", "The least and most random views of a sample in the task stage; null for all."
    )
    lr: float = key(1.5e-4, "task", "The backbone's highest learning rate.", gt=0)
    head_lr_factor: float = key(10.0, "task", "The other layers' learning rate, as a multiple of `lr`.", gt=0)
    optimizer: Literal["adam", "adamw"] = key("adamw", "task", "`adamw` decouples the weight decay.")
    weight_decay: float = key(0.01, "task", "Weight decay of the task network.", ge=0)
    schedule: Literal["constant", "cosine"] = key("cosine", "task", "The learning rate schedule.")
    warmup: float = key(0.2, "task", "The share of a stage in which the learning rate rises.", ge=0, lt=1)
    freeze_norm: bool = key(True, "task", "Keep the backbone's batch statistics as they were pretrained.")
    augment: bool = key(True, "task", "Augment the training views.")
    precision: Literal["auto", "float32"] = key(
        "auto", "task", "`auto` is mixed precision where it is faster."
    )
    validations: int = key(3, "task", "How often a stage is scored on validation.", ge=1)
    refit: bool = key(False, "task", "After choosing on validation, train again with validation included.")

    views: int = key(2, "selector", "Views used of each sample: the paper's T.", ge=1)
    selector: str = key(
        "two_branch", "selector", "`two_branch`, `no_camera`, `no_feature`, `transformer` or `file.py:Name`."
    )
    reward: str = key(
        "margin", "selector", "`task`, `loss_delta`, `margin` (classes only) or `file.py:Name`."
    )
    epsilon: Epsilon = Epsilon()
    gamma: float = key(0.99, "selector", "The discount on later rewards.", ge=0, le=1)
    selector_lr: float = key(1e-3, "selector", "The selector's highest learning rate.", gt=0)
    selector_epochs: int | None = key(
        None, "selector", "Epochs of the selector stage; null for `epochs`.", ge=1
    )
    episodes: int = key(12, "selector", "Episodes on each sample of a batch in the selector stage.", ge=1)
    augmented_copies: int = key(
        2,
        "selector",
        "Augmented copies of the training split that the selector learns on; 0 for plain.",
        ge=0,
    )

    joint_lr_factor: float = key(0.4, "joint", "The joint learning rate, as a multiple of `lr`.", gt=0)
    joint_selector_lr: float | None = key(
        None, "joint", "The selector's learning rate there; null for `selector_lr` / `episodes`.", gt=0
    )
    joint_epochs: int | None = key(None, "joint", "Epochs of the joint stage; null for `epochs`.", ge=1)

    subsets: int = key(
        1200, "evaluation", "Search greedily where there are more camera sets than this.", ge=1
    )
    examples: int = key(8, "evaluation", "Samples drawn for the report.", ge=0, le=100)
    studies: tuple[StudyName, ...] = key(
        get_args(StudyName),
        "evaluation",
        "The costlier parts of an evaluation. A sweep's trials run none unasked.",
    )
    adaptive_loss: float = key(
        0.5, "evaluation", "Points that `adaptive` may lose to all views on validation.", ge=0, le=100
    )
    camera_loss: float = key(
        1.0,
        "evaluation",
        "Points that the advised cameras may lose to all of them on validation.",
        ge=0,
        le=100,
    )

    cache_gb: float = key(4.0, "machine", "Disk for cached features on each node, in gigabytes.", ge=0)
    checkpoint_seconds: float = key(20.0, "machine", "Save after an epoch once this time has passed.", ge=0)

    classify: ClassifyKeys = ClassifyKeys()
    detect: DetectKeys = DetectKeys()
    transmit: TransmitKeys = TransmitKeys()

    @field_validator("stages", "cameras", "studies", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """`stages=task` and `cameras=0,2,5` mean lists."""
        return [part.strip() for part in str(value).split(",")] if isinstance(value, str | int) else value

    @field_validator("stages", "cameras", "studies")
    @classmethod
    def _in_order(cls, value: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return value and tuple(
            sorted(set(value), key=lambda item: STAGES.index(item) if item in STAGES else item)
        )

    @field_validator("stages")
    @classmethod
    def _of_the_task(cls, value: tuple[StageName, ...], info: ValidationInfo) -> tuple[StageName, ...]:
        if (task := info.data.get("task")) and (lacking := set(value) - set(task_spec(task).stages)):
            raise ValueError(f"{task} has no {lacking.pop()} stage")
        return value

    @field_validator("train_views")
    @classmethod
    def _rising(cls, value: tuple[int, int] | None) -> tuple[int, int] | None:
        if value and value[0] > value[1]:
            raise ValueError("give the least number first")
        return value

    @property
    def spec(self) -> TaskSpec:
        return task_spec(self.task)

    @property
    def unread_sections(self) -> set[str]:
        """The sections that only other tasks read."""
        return set(BUILT_IN) - set(self.spec.sections)

    def epochs_of(self, stage: str) -> int:
        return getattr(self, f"{stage}_epochs", None) or self.epochs

    def values(self, up_to: Level = "machine") -> dict[str, Any]:
        """By dotted name, the keys that affect this level or an earlier one."""
        levels = LEVELS[: LEVELS.index(up_to) + 1]
        return {name: value for name, value, field in self.leaves() if level_of(field) in levels}

    def identity(self, up_to: Level = "evaluation") -> dict[str, Any]:
        """Those values as JSON, with each of the user's files standing for its content, wherever it lies."""
        values = self.values(up_to)
        values |= {name: user_code.identity(values[name]) for name in CODE_KEYS if name in values}
        if values.get("weights"):
            values["weights"] = Path(values["weights"]).name
        return dict(json.loads(json.dumps(values)))

    def stage_key(self, level: Level) -> str:
        """Recipes with the same key give the same output of this stage on the same store."""
        unread = tuple(f"{section}." for section in self.unread_sections)
        values = {name: value for name, value in self.identity(level).items() if not name.startswith(unread)}
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

    def updated(self, changes: Mapping[str, Any], folder: Path = Path(), origin: str = "") -> "Recipe":
        """A validated copy with dotted or nested keys changed. Named files are relative to `folder`."""
        values = self.values()
        for name, value in flattened(changes):
            if name not in values:
                raise InputError(f"{origin}unknown key {name!r}. {suggestion(name, values)}")
            if names_a_file(name, value):
                value = str((folder / Path(value).expanduser()).absolute())
            values[name] = value
        nested: dict[str, Any] = {}
        for name, value in values.items():
            *sections, inner = name.split(".")
            reduce(lambda outer, section: outer.setdefault(section, {}), sections, nested)[inner] = value
        try:
            return Recipe.model_validate(nested)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(part for part in problem["loc"] if isinstance(part, str))
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{origin}{name}={values.get(name, '…')}: {cause}") from None

    def to_yaml(self) -> str:
        return format_yaml(self.model_dump(mode="json", exclude=self.unread_sections))


def names_a_file(key: str, value: Any) -> bool:
    return isinstance(value, str) and (key == "weights" or (key in CODE_KEYS and user_code.is_file(value)))


def flattened(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in changes.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".strip().lower(), value


def parse_overrides(arguments: Sequence[str] | None) -> dict[str, Any]:
    """`key=value` arguments, whose values are YAML."""
    overrides = {}
    for argument in arguments or ():
        name, equals, text = argument.partition("=")
        if not equals or not text.strip():
            raise InputError(f"{argument!r} is not of the form key=value")
        overrides[name.strip()] = parse_yaml(text, argument)
    return overrides


def read_settings(name: str, shipped: Mapping[str, Traversable], kind: str) -> tuple[dict[str, Any], Path]:
    """A shipped recipe or sweep, or a user's YAML file, with the folder that its paths start from."""
    file = Location.of(name)
    if name not in shipped and not file.info().is_file:
        raise InputError(f"{name} is neither a {kind} file nor a {kind}'s name. {suggestion(name, shipped)}")
    with shipped[name].open("rb") if name in shipped else file.open() as stream:
        document = parse_yaml(stream.read(MAX_BYTES + 1), name)
    if not isinstance(document, dict):
        raise InputError(f"{name}: a {kind} file holds lines of the form `key: value`")
    return document, file.parent.local or Path()


def load_recipe(name: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A named recipe, or a YAML file that changes the named recipe under its key `recipe`."""
    document, folder = read_settings(name, NAMED, "recipe")
    changes = dict(flattened(document))
    base = changes.pop("recipe", None if name in NAMED else changes.get("task", "classify"))
    if base is not None and (base := str(base)) not in NAMED:
        raise InputError(f"{name}: there is no recipe {base!r} to start from. {suggestion(base, NAMED)}")
    recipe = load_recipe(base) if base else Recipe()
    return recipe.updated(changes, folder, f"{name}: ").updated(overrides or {})
