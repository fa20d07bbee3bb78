"""Which samples a run has learnt, by their content, so that no later score counts them as unseen."""

import numpy as np
from pydantic import BaseModel, ValidationError

from fewview.runs.run import Run
from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store import Store

FILE = "learnt.json"


class LearntSamples(BaseModel):
    """Content keys. Those of a run's --from are included."""

    train: set[str]
    validation: set[str]
    """These are learnt only by a refit."""
    repeated: set[str]
    """What the run's own published splits hold twice. Those splits are kept as they are."""

    @classmethod
    def of_store(cls, store: Store) -> "LearntSamples":
        rows = {
            "train": store.split("train"),
            "validation": store.split("validation"),
            "repeated": store.repeated,
        }
        return cls(**{name: {store.content_keys[row] for row in part} for name, part in rows.items()})

    def joined(self, other: "LearntSamples") -> "LearntSamples":
        return LearntSamples(**{name: keys | getattr(other, name) for name, keys in self})

    def rows_in(self, store: Store, refit: bool = False, repeated: bool = False) -> np.ndarray:
        """The rows of any store that show what was learnt."""
        keys = self.train | self.validation if refit else self.train
        return store.rows_with(keys if repeated else keys - self.repeated)

    def save(self, run: Run) -> None:
        (run.location / FILE).write_bytes(self.model_dump_json().encode())


def learnt_by(run: Run, store: Store) -> LearntSamples | None:
    """A run of version 0.2 has no record. Its store tells, if that is `store` or is still in its place."""
    if (file := run.location / FILE).exists():
        try:
            return LearntSamples.model_validate_json(file.read_bytes())
        except ValidationError:
            raise InputError(f"{file} is damaged") from None
    if store.fingerprint != run.record.fingerprint and Location.of(run.record.data).exists():
        store = Store.open(run.record.data, unfinished=True)
    return LearntSamples.of_store(store) if store.fingerprint == run.record.fingerprint else None


def check_unlearnt(source: Run, store: Store) -> None:
    """A run that starts from another must not be scored on what that one has learnt."""
    if store.fingerprint == source.record.fingerprint:
        return
    if not (learnt := learnt_by(source, store)):
        raise InputError(
            f"The store of {source.location} has moved or changed, so the validation and test samples of "
            f"{store.location} may have been learnt. Put it back at {source.record.data}, or train "
            "without --from"
        )
    validation = np.intersect1d(learnt.rows_in(store), store.split("validation"))
    test = np.intersect1d(learnt.rows_in(store, source.recipe.refit), store.split("test"))
    if len(rows := np.union1d(validation, test)):
        raise InputError(
            f"{len(rows):,} of the validation and test samples of {store.location}, such as "
            f"{store.names[rows[0]]}, have been learnt by {source.location}. Train without --from"
        )
