"""What all samples of a store have in common."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationError

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_render.camera import Camera

MANIFEST = "manifest.json"
FORMAT = "fewview-store"
VERSION = 2
"""Of new stores. An older store keeps its own, since the version picks the rules that split it."""
Levels = tuple[float, float]
_FIRST_FIELDS = {
    *("format", "version", "kind", "size", "cameras", "ordered", "depth"),
    *("settings", "classes", "test_share", "validation_share"),
}


def _camera_or_name(value: Any) -> Any:
    try:
        return Camera.from_json(value) if isinstance(value, dict) else value
    except (KeyError, TypeError) as error:  # pydantic reports only a ValueError
        raise ValueError(error) from None


_CameraOrName = Annotated[
    Any,
    PlainValidator(_camera_or_name),
    PlainSerializer(lambda value: value.to_json() if isinstance(value, Camera) else value),
]


def model_labelled(model: str) -> str:
    """What stands beside every score that was made from such labels."""
    return (
        f"The frames are model-labelled, by {model}: scores measure agreement with what the full rig found, "
        "not with the truth."
    )


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: str = FORMAT
    version: int = VERSION
    kind: Literal["objects", "frames"]
    size: tuple[int, int]
    """Height and width of every image."""
    cameras: list[_CameraOrName]
    """A Camera each, or only names where the poses are unknown."""
    ordered: bool = True
    """False where a view's number says nothing of where it was taken from."""
    depth: bool = False
    settings: dict[str, Any] = {}
    """How the images were made. A store never mixes two sets of settings."""
    classes: list[str] = []
    test_share: float = Field(default=0.1, ge=0, le=1)
    """Frames only: the last part of them is the test split."""
    validation_share: float = Field(default=0.1, ge=0, lt=1)
    """Of each class's training objects, or of the labelled frames."""
    levels: Levels | None = None
    """The values that became black and white, where the images had more than 8 bits."""
    text_up: str | None = None
    """The axis that points up in text clouds, where the data set's layout says so."""

    @property
    def camera_count(self) -> int:
        return len(self.cameras)

    @property
    def camera_names(self) -> list[str]:
        return [camera if isinstance(camera, str) else camera.name for camera in self.cameras]

    def fingerprinted(self) -> bytes:
        """A field added later counts only where it is set, so that older stores keep their fingerprints."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        fields |= self.model_dump(mode="json", include=_FIRST_FIELDS)
        fields["settings"].pop("revision", None)  # the rows' digests tell whether it changed any picture
        return json.dumps(fields, sort_keys=True).encode()

    @property
    def label_model(self) -> str | None:
        """What labelled the frames, where they are model-labelled."""
        return self.settings.get("label_model")

    def differences(self, wanted: "Manifest") -> list[str]:
        """Why samples made as `wanted` says may not join this store; nothing if they may."""
        ours, theirs = self._identity(), wanted._identity()
        found = []
        for key in ours | theirs:
            if ours.get(key) != theirs.get(key):
                change = f"{key} {json.dumps(ours.get(key))}, not {json.dumps(theirs.get(key))}"
                found.append(change if len(change) < 80 else f"other {key}")
        return found

    def _identity(self) -> dict[str, Any]:
        # Rounded, since machines differ in the last digit of a sine.
        fields = json.loads(self.model_dump_json(), parse_float=lambda text: round(float(text), 6))
        fixed = ["kind", "size", "ordered", "depth", *["cameras"] * self.ordered]
        fields["settings"].pop("layout", None)  # the cameras say the same, whatever its file is called
        fields["settings"].pop("revision", None)  # a fill draws the older samples again
        fields["settings"].pop("label_model", None)  # labels may be corrected without making a new store
        return fields["settings"] | {key: fields[key] for key in fixed}

    def write(self, store: Location) -> None:
        (store / MANIFEST).write_bytes(self.model_dump_json(indent=1).encode())

    @classmethod
    def read(cls, store: Location) -> "Manifest":
        if not store.exists():
            raise InputError(f"{store}: no such store; `fewview render` or `fewview prepare` makes one")
        if not store.is_dir() or not (store / MANIFEST).info().is_file:
            raise InputError(f"{store} is not a store: it has no {MANIFEST}")
        try:
            fields = json.loads((store / MANIFEST).read_bytes())
            if not isinstance(fields, dict) or fields.get("format") != FORMAT:
                raise InputError(f"{store} is not a store: its {MANIFEST} is of something else")
            if fields.get("version") not in range(1, VERSION + 1):
                raise InputError(
                    f"{store} has store format {fields.get('version')}; upgrade fewview to read it"
                )
            return cls.model_validate(fields)
        except (json.JSONDecodeError, UnicodeDecodeError, ValidationError):
            raise InputError(f"{store} is not a store, or its {MANIFEST} is damaged") from None
