"""The server's side: it sees bytes, and gives a label."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from fewview.config.transmit import TransmitKeys
from fewview.runs.models import Model
from fewview.selection.rollout import Steps, play, restarting
from fewview.transmission.link.messages import Message, Request
from fewview.transmission.link.schemes import WITH_IMPORTANCE, is_enhanced, pooled
from fewview.transmission.modeling.inference import InferenceNetwork, map_array
from fewview.transmission.server.selective import SelectivePolicy
from fewview_base.errors import InputError, WorkError

Ask = Callable[[int, bytes], bytes | None]
"""Takes a request to a camera, and gives its reply, or None where none came."""


@dataclass(frozen=True)
class Answer:
    label: str
    confidence: float
    cameras: list[int]
    """Those whose views were used, in order."""
    bytes: int
    """Of all messages and requests."""


@dataclass
class _Requests:
    """One sample's requests, each made once."""

    ask: Ask | None
    keys: TransmitKeys
    bytes: int = 0
    replies: dict[Request, Message | None] = field(default_factory=dict)

    def view(self, camera: int, side: int) -> Message | None:
        if (request := Request(camera, side)) not in self.replies:
            if self.ask is None:
                raise InputError("The server must ask a camera for a view here: give it `ask`")
            reply = self.ask(camera, packed := request.pack())
            self.bytes += len(packed) + len(reply or b"")
            self.replies[request] = found = None if reply is None else Message.unpack(reply, self.keys)
            if found and (found.camera != camera or found.image is None):
                raise InputError(f"Camera {camera} did not reply with its own image")
        return self.replies[request]


@dataclass(frozen=True)
class Server:
    scheme: str
    keys: TransmitKeys
    views: int
    model: Model
    network: InferenceNetwork
    classes: Sequence[str]
    camera_count: int
    cameras: Sequence[int]
    """Those in use, with the best one to ask first at the front."""

    def classify(
        self, messages: Iterable[bytes | None] = (), ask: Ask | None = None, first: int | None = None
    ) -> Answer:
        """The label of one sample. `first` is the camera that `selective` begins with."""
        contents = [content for content in messages if content is not None]
        requests = _Requests(ask, self.keys, sum(map(len, contents)))
        if self.scheme == "selective":
            belief, cameras = self._select(requests, first)
        else:
            belief, cameras = self._pool(
                [Message.unpack(content, self.keys) for content in contents], requests
            )
        return Answer(self.classes[int(belief.argmax())], float(belief.max()), cameras, requests.bytes)

    def _pool(self, messages: list[Message], requests: _Requests) -> tuple[np.ndarray, list[int]]:
        for message in messages:
            if self.scheme in WITH_IMPORTANCE and not message.importance:
                raise InputError(f"Camera {message.camera} sent no importance, which {self.scheme} needs")
        messages = sorted(messages, key=lambda message: message.camera)
        views = [message for message in messages if message.image is not None or message.features is not None]
        for notice in sorted(messages, key=lambda message: -message.importance):
            if not views and (reply := requests.view(notice.camera, self.keys.small)):
                views.append(reply)
        if not views:
            raise WorkError("No camera sent a view")
        logits = self.network.logits(torch.cat([self._features(view) for view in views])).cpu().numpy()
        importance = np.array([view.importance for view in views])
        belief = softmax(pooled(self.scheme, logits, importance, np.ones(len(views))))
        return belief, [view.camera for view in views]

    def _select(self, requests: _Requests, first: int | None) -> tuple[np.ndarray, list[int]]:
        if first is not None and first not in self.cameras:
            raise InputError(f"first={first}: the cameras in use are {sorted(self.cameras)}")
        device, known = self.network.device, dict[Request, Tensor]()
        working = sorted(self.cameras, key=lambda camera: camera != first)

        def fetch(episodes: Tensor, cameras: Tensor, whole: Tensor) -> Tensor | None:
            request = Request(int(cameras), self.keys.whole if whole else self.keys.small)
            if not (reply := requests.view(request.camera, request.side)):
                working.remove(request.camera)
                return None
            if request not in known:
                known[request] = self._features(reply)
            return known[request]

        available = torch.zeros(1, self.camera_count, dtype=torch.bool, device=device.where)
        policy = SelectivePolicy(self.model, self.keys, self.views, available, fetch)

        def start() -> Steps | None:
            available[0] = device.tensor(np.isin(np.arange(self.camera_count), working))
            return policy.start(device.tensor(np.array(working[:1]))) if working else None

        if not (state := play(restarting(start), policy.features)):
            raise WorkError("No camera replied")
        return policy.belief(state)[0].cpu().numpy(), state.cameras[0].tolist()

    def _features(self, view: Message) -> Tensor:
        network, image = self.network, view.image
        if view.features is not None:
            if view.features.shape != map_array(network.blank_maps).shape:
                raise InputError(f"Camera {view.camera} sent the features of another network")
            maps = network.device.tensor(view.features)[None].permute(0, 3, 1, 2)
            return network.features(maps.to(network.blank_maps.dtype))
        assert image is not None
        if len(image) == self.keys.small and is_enhanced(self.scheme, np.array(view.importance), self.keys):
            image = network.enlarged([image])[0]
        return network.features(network.feature_maps([image]))
