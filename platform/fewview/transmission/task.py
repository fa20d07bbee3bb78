"""Classification of views that have crossed a link."""

from dataclasses import replace

from fewview.config.recipe import Recipe
from fewview.tasks.classify.task import Classification
from fewview.tasks.inputs import Samples
from fewview.transmission.modeling.network import TransmitNetwork
from fewview.transmission.training.inputs import ReceivedInputs
from fewview_base.errors import InputError
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest


class ReceivedSamples(Samples):
    inputs: ReceivedInputs

    def for_selector(self) -> Samples:
        """The selector asks for small views."""
        return Samples(self.store, replace(self.inputs, form="small"), self.in_use, self.augment)


class Transmission(Classification):
    inputs: ReceivedInputs

    def __init__(self, recipe: Recipe, manifest: Manifest) -> None:
        super().__init__(recipe, manifest)
        if recipe.policies:
            raise InputError(
                "policies: the task transmit compares its own schemes, and scores no view policy"
            )
        whole, (height, width) = recipe.transmit.whole, manifest.size
        if min(height, width) < whole:
            command = "prepare" if isinstance(manifest.cameras[0], str) else "render"
            raise InputError(
                f"This store's views are {height}×{width}, but a whole view is {whole}×{whole}. "
                f"Make a store of that size with `fewview {command} SRC NEW_STORE --size {whole}`"
            )
        self.inputs = ReceivedInputs(
            recipe.classify, tuple(manifest.classes), recipe.transmit, recipe.augment
        )

    def build_network(self, pretrained: bool) -> TransmitNetwork:
        return TransmitNetwork(self._backbone(pretrained), len(self.manifest.classes), self.recipe)

    def samples(self, store: Store) -> Samples:
        # Forms are drawn at random even where nothing else is augmented.
        return ReceivedSamples(store, self.inputs, self.recipe.camera_numbers, augment=True)
