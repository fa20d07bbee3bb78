"""MVDet and MVDeTr as the view-selection paper uses them (its section 3.2)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview.modeling.aggregators import masked_max
from fewview.modeling.network import Tensors
from fewview.tasks.detect.deformable import DeformableEncoder
from fewview.tasks.detect.ground_network import GroundNetwork, GroundSampler, PeakHead, feature_backbone
from fewview_data.rigs.ground import Ground
from fewview_render.camera import Camera

WIDTH = 128


class MVDet(GroundNetwork):
    def __init__(self, recipe: Recipe, cameras: Sequence[Camera], grid: Ground, pretrained: bool) -> None:
        backbone = feature_backbone(recipe, pretrained, [8], out_indices=[-1], output_stride=8)
        super().__init__(recipe, backbone, WIDTH, (WIDTH, *grid.shape))
        self.reduce = nn.Sequential(nn.Conv2d(backbone.widths[0], WIDTH, 1), nn.ReLU())
        self.sampler = GroundSampler(cameras, grid, heights=[0])
        self.ground = nn.Sequential()
        for dilation in (1, 2, 4):
            self.ground.append(nn.Conv2d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation))
            self.ground.append(nn.ReLU())
        self.ground.append(PeakHead(WIDTH, values=2))

    def view_features(self, images: Tensor) -> Tensor:
        return self.reduce(self.backbone(images)[0])

    def onto_ground(self, maps: Tensor, views: Tensors, cameras: Tensor) -> Tensor:
        return self.sampler(maps, views, cameras)[0]

    def head(self, pooled: Tensor) -> Tensor:
        return self.ground(pooled)


class MVDeTr(MVDet):
    """Before they are pooled, the cameras' ground maps attend to each other at half the resolution."""

    def __init__(self, recipe: Recipe, cameras: Sequence[Camera], grid: Ground, pretrained: bool) -> None:
        super().__init__(recipe, cameras, grid, pretrained)
        self.halve = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 3, stride=2, padding=1), nn.ReLU())
        self.encoder = DeformableEncoder(len(cameras), WIDTH, layers=3, heads=8, points=4, hidden=512)

    def pool(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        halved = self.halve(features.flatten(0, 1)).unflatten(0, mask.shape)
        pooled = masked_max(self.encoder(halved, cameras, mask), mask)
        return functional.interpolate(pooled, self.feature_shape[1:], mode="bilinear")
