"""The keys that all tasks share, each with its default and the first stage that it affects."""

from typing import Any, Literal, get_args

from pydantic import (
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from fewview.config.classify import ClassifyKeys
from fewview.config.detect import DetectKeys
from fewview.config.keys import Keys, key
from fewview.config.tasks import task_spec
from fewview.config.transmit import TransmitKeys
from fewview.config.user_code import is_file, is_kept

StageName = Literal["task", "selector", "joint"]
STAGES: tuple[StageName, ...] = get_args(StageName)
HEAD = "head"
"""The end of the task stage, in which the layers after the backbone learn on cached features."""
PARTS = ("task", HEAD, "selector", "joint")
"""Each has weights and metrics of its own in a run."""
StudyName = Literal["adaptive", "cameras", "cost", "next_best"]
CHANGEABLE_KEYS = {"views", "cameras", "precision", "selector"}
"""Keys of the training stages that also have a meaning afterwards."""


class Epsilon(Keys):
    start: float = key(
        0.95, "selector", "Q-learning's chance of a random camera as a stage starts.", ge=0, le=1
    )
    end: float = key(0.05, "selector", "That chance as the stage ends.", ge=0, le=1)
    shape: Literal["linear", "cosine", "exponential"] = key("linear", "selector", "How it falls.")


class RecipeKeys(Keys):
    task: str = key(
        "classify", "network", "`classify`, `detect`, `transmit`, or a task from another package."
    )
    backbone: str = key("resnet18.tv_in1k", "network", "A timm model, `googlenet` or `file.py:Name`.")
    aggregator: str = key(
        "attention",
        "network",
        "How `classify` pools the views: `attention`, `max`, `mean` or `file.py:Name`.",
        legacy="max",
    )
    stages: tuple[StageName, ...] = key(
        STAGES, "evaluation", "The stages to train; `--from` supplies others."
    )

    pretrained: bool = key(True, "task", "Start the backbone from its published weights.")
    weights: str | None = key(None, "task", "A .safetensors file to use in place of the download.")
    seed: int = key(0, "task", "Decides every random choice.", ge=0, lt=2**31)
    cameras: tuple[int | str, ...] | None = key(
        None, "task", "Use only these cameras, by name or number. A run stores their numbers.", min_length=1
    )
    epochs: int = key(10, "task", "Passes over the training split in each stage.", ge=1)
    head_epochs: int = key(
        4, "task", "Further passes in which `classify` fits its head on cached features.", ge=0, legacy=0
    )
    batch: int = key(16, "task", "Samples in a step, over all workers together.", ge=1)
    train_views: tuple[PositiveInt, PositiveInt] | None = key(
        (1, 4), "task", "The least and most random views of a sample in the task stage; null for all."
    )
    view_groups: tuple[PositiveInt, ...] = key(
        (1, 2), "task", "Also learn from a sample's views in groups of these sizes.", legacy=[]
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
        "per_camera",
        "selector",
        "`per_camera`, the paper's `two_branch`, `no_camera`, `no_feature`, `transformer`, `file.py:Name`, "
        "or for people `cells`.",
    )
    learning: str = key(
        "all_actions",
        "selector",
        "How the selector learns: `all_actions`, or the paper's `q_learning`.",
        legacy="q_learning",
    )
    reward: str = key(
        "probability",
        "selector",
        "`task`, `loss_delta`, `file.py:Name`; for classes `probability`, `margin`; for people `cell_loss`.",
    )
    epsilon: Epsilon = Epsilon()
    gamma: float = key(0.99, "selector", "Q-learning's discount on later rewards.", ge=0, le=1)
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
    plain_copy: bool = key(
        True, "selector", "The selector learns on the plain views beside those copies.", legacy=False
    )

    joint_lr_factor: float = key(0.4, "joint", "The joint learning rate, as a multiple of `lr`.", gt=0)
    joint_selector_lr: float | None = key(
        None, "joint", "The selector's learning rate there; null for `selector_lr` / `episodes`.", gt=0
    )
    joint_epochs: int | None = key(None, "joint", "Epochs of the joint stage; null for `epochs`.", ge=1)

    policies: tuple[str, ...] = key(
        (), "evaluation", "Your own policies to score, each as `file.py:Name`.", legacy=[]
    )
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
        "Points that the advised cameras may lose to the whole rig.",
        ge=0,
        le=100,
    )

    cache_gb: float = key(4.0, "machine", "Disk for cached features on each node, in gigabytes.", ge=0)
    checkpoint_seconds: float = key(20.0, "machine", "Save after an epoch once this time has passed.", ge=0)

    classify: ClassifyKeys = ClassifyKeys()
    detect: DetectKeys = DetectKeys()
    transmit: TransmitKeys = TransmitKeys()

    @field_validator("stages", "cameras", "studies", "policies", "view_groups", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """`stages=task` and `cameras=0,2,5` mean lists."""
        if isinstance(value, str):
            return [part.strip() for part in value.split(",")]
        return [value] if isinstance(value, int) else value

    @field_validator("stages", "cameras", "studies")
    @classmethod
    def _in_order(cls, value: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return value and tuple(
            sorted(
                set(value),
                key=lambda item: (isinstance(item, str), STAGES.index(item) if item in STAGES else item),
            )
        )

    @field_validator("stages")
    @classmethod
    def _of_the_task(cls, value: tuple[StageName, ...], info: ValidationInfo) -> tuple[StageName, ...]:
        if (task := info.data.get("task")) and (lacking := set(value) - set(task_spec(task).stages)):
            raise ValueError(f"{task} has no {lacking.pop()} stage")
        return value

    @field_validator("policies")
    @classmethod
    def _are_code(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if not all(is_file(policy) or is_kept(policy) for policy in value):
            raise ValueError("give each policy as file.py:Name")
        return value

    @field_validator("train_views")
    @classmethod
    def _rising(cls, value: tuple[int, int] | None) -> tuple[int, int] | None:
        if value and value[0] > value[1]:
            raise ValueError("give the least number first")
        return value
