"""A finished `transmit` run as cameras and a server. Needs neither Ray nor the store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewview.config.common import CHANGEABLE_KEYS
from fewview.config.keys import flattened
from fewview.config.transmit import CHOSEN
from fewview.runs.cameras import with_camera_numbers
from fewview.runs.models import ModelLoader
from fewview.runs.run import Run
from fewview.runtime.device import Device
from fewview.tasks.base import make_task
from fewview.transmission.camera.node import CameraNode
from fewview.transmission.link.schemes import SCHEMES
from fewview.transmission.modeling.inference import InferenceNetwork
from fewview.transmission.server.node import Answer, Server
from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion

CHANGEABLE = CHANGEABLE_KEYS | {f"transmit.{name}" for name in (*CHOSEN, "codec", "quality", "wholes")}


class System:
    """One scheme at the settings that the run chose on validation, less those in `overrides`."""

    def __init__(
        self, run: str | Path | Run, scheme: str = "enhanced", overrides: Mapping[str, Any] | None = None
    ) -> None:
        run = run if isinstance(run, Run) else Run.open(run)
        evaluation, manifest = run.evaluation(), run.record.manifest
        if "transmission" not in evaluation:
            raise InputError(f"{run.location} is not a run of the recipe `transmit`")
        if scheme not in SCHEMES:
            raise InputError(f"There is no scheme {scheme!r}. {suggestion(scheme, SCHEMES)}")
        found, changes = evaluation["transmission"], dict(flattened(overrides or {}))
        changes = {name: value for name, value in changes.items() if value is not None}
        recipe = run.recipe.updated({"transmit": found["chosen"]}).updated(changes)
        recipe = with_camera_numbers(recipe, manifest)
        if fixed := sorted(changes.keys() - CHANGEABLE):
            raise InputError(f"{fixed[0]} cannot change here; these can: {', '.join(sorted(CHANGEABLE))}")
        device, selects = Device.best(recipe.precision), "selector" in run.finished_stages()
        if scheme == "selective" and not selects:
            raise InputError(f"{run.location} has no selector stage, which `selective` needs")
        model = ModelLoader(make_task(recipe, manifest), device).load(run, "fixed", recipe.refit)

        self.scheme, self.keys = scheme, recipe.transmit
        self.scale = found["scales"][self.keys.importance]
        network, count = InferenceNetwork(model.network, self.keys, device), manifest.camera_count
        ranked = dict.fromkeys([*evaluation["networks"]["fixed"]["first_cameras"], *range(count)])
        in_use = [camera for camera in ranked if camera in (recipe.camera_numbers or ranked)]
        self.server = Server(scheme, self.keys, recipe.views, model, network, manifest.classes, count, in_use)

    def camera(self, number: int) -> CameraNode:
        if number not in self.server.cameras:
            raise InputError(f"There is no camera {number}: those in use are {sorted(self.server.cameras)}")
        return CameraNode(number, self.scheme, self.keys, self.scale, self.server.network)

    def simulate(self, frames: Sequence[np.ndarray | None], first: int | None = None) -> Answer:
        """Both sides in this process, on a frame for each camera, or None where one has failed."""
        if len(frames) > self.server.camera_count:
            raise InputError(f"{len(frames)} frames were given for {self.server.camera_count} cameras")
        cameras, messages = {}, []
        for number, frame in enumerate(frames):
            if frame is not None and number in self.server.cameras:
                cameras[number] = self.camera(number)
                messages.append(cameras[number].see(frame))

        def ask(number: int, request: bytes) -> bytes | None:
            return cameras[number].answer(request) if number in cameras else None

        return self.server.classify(messages, ask, first)
