"""The camera's side: it sees frames, and gives bytes."""

import numpy as np

from fewview.config.transmit import TransmitKeys
from fewview.transmission.camera.importance import importance_of
from fewview.transmission.camera.saliency import saliency_score
from fewview.transmission.link.images import sized, whole_view
from fewview.transmission.link.messages import Message, Request
from fewview.transmission.link.schemes import WITH_IMPORTANCE, Sent, what_is_sent
from fewview.transmission.modeling.inference import InferenceNetwork, map_array
from fewview_base.errors import InputError


class CameraNode:
    def __init__(
        self, number: int, scheme: str, keys: TransmitKeys, scale: list[float], network: InferenceNetwork
    ) -> None:
        self.number, self.scheme, self.keys, self.scale, self.network = number, scheme, keys, scale, network
        self._view: np.ndarray | None = None
        self._importance = 0.0
        self._rng = np.random.default_rng()

    def see(self, frame: np.ndarray) -> bytes | None:
        """The message for a new frame, uint8 grey or RGB. Under `selective` there is none."""
        keys = self.keys
        self._view = view = whole_view(frame, keys.whole)
        if self.scheme == "selective":
            return None
        maps = self.network.feature_maps([view]) if self.scheme == "weighted" else None
        if self.scheme in WITH_IMPORTANCE:
            if keys.importance == "entropy":
                score = self.network.entropy(self.network.feature_maps([view]) if maps is None else maps)[0]
            else:
                score = (
                    saliency_score(view, keys.tau) if keys.importance == "saliency" else self._rng.random()
                )
            self._importance = float(importance_of(np.array(score, float), self.scale, keys))
        if maps is not None:
            return Message(self.number, self._importance, features=map_array(maps)).pack(keys)
        sent = Sent(int(what_is_sent(self.scheme, np.array(self._importance), keys)))
        return self._message(sent.side(keys))

    def answer(self, request: bytes) -> bytes:
        """The last frame, at the size that the server asks for."""
        wanted = Request.unpack(request)
        if wanted.camera != self.number or wanted.side not in (self.keys.small, self.keys.whole):
            raise InputError(f"Camera {self.number} was asked for camera {wanted.camera} at {wanted.side} px")
        return self._message(wanted.side)

    def _message(self, side: int) -> bytes:
        if self._view is None:
            raise InputError(f"Camera {self.number} was asked for a view before it saw a frame")
        return Message(self.number, self._importance, sized(self._view, side) if side else None).pack(
            self.keys
        )
