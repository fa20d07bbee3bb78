"""Drawing the ground, and what stands on it, into a camera's view and onto a plan from above."""

import math

import cv2
import numpy as np

from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import PERSON_METRES, at_height, project, resized, stretch
from fewview_render.camera import Camera
from fewview_render.codec import coloured

Colour = tuple[int, int, int]
WHITE, BLACK, GRID = (255, 255, 255), (0, 0, 0), (255, 214, 10)
CHOSEN, UNUSED = (0, 122, 255), (170, 170, 170)
FAR_PIXELS = 1e5


def caption(image: np.ndarray, text: str, corner: tuple[int, int] = (6, 18)) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    x, y = np.clip(corner, (2, height + 3), (max(image.shape[1] - width - 2, 2), image.shape[0] - 5)).tolist()
    cv2.rectangle(image, (x - 2, y - height - 3), (x + width + 2, y + 4), BLACK, cv2.FILLED)
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, WHITE, 1, cv2.LINE_AA)


def grid_lines(ground: Ground) -> list[np.ndarray]:
    """The ground's edges and its whole metres, each as [100, 2] points, since a lens bends them."""
    (x0, x1), (y0, y1) = ground.x, ground.y
    step = math.ceil(max(x1 - x0, y1 - y0) / 40)
    xs, ys = (
        [low, *range(math.ceil(low), math.ceil(high), step), high] for low, high in (ground.x, ground.y)
    )
    ends = [((x, y0), (x, y1)) for x in xs] + [((x0, y), (x1, y)) for y in ys]
    return [np.linspace(start, end, 100) for start, end in ends]


def _stroke(image: np.ndarray, pixels: np.ndarray, colour: Colour, thickness: int) -> None:
    """A line through the pixels, broken where they are NaN."""
    usable = (np.abs(pixels) < FAR_PIXELS).all(axis=1)
    segments = np.stack([pixels[:-1], pixels[1:]], axis=1)[usable[:-1] & usable[1:]]
    cv2.polylines(image, list(segments.round().astype(np.int32)), False, colour, thickness, cv2.LINE_AA)


def _dot(image: np.ndarray, pixel: np.ndarray, radius: int, colour: Colour) -> None:
    if (np.abs(pixel) < FAR_PIXELS).all():
        centre = pixel.round().astype(int).tolist()
        cv2.circle(image, centre, radius + 1, BLACK, cv2.FILLED, cv2.LINE_AA)
        cv2.circle(image, centre, radius, colour, cv2.FILLED, cv2.LINE_AA)


class ViewDrawing:
    """A camera's image, `width` pixels wide."""

    def __init__(self, image: np.ndarray, camera: Camera, width: int) -> None:
        self.camera = resized(camera, round(camera.height * width / camera.width), width)
        self.image = coloured(stretch(image, (self.camera.height, width)))

    def grid(self, ground: Ground) -> None:
        lined = self.image.copy()
        for line in grid_lines(ground):
            _stroke(lined, project(self.camera, at_height(line, 0)), GRID, 1)
        self.image = cv2.addWeighted(lined, 0.6, self.image, 0.4, 0)

    def people(self, positions: np.ndarray, colour: Colour) -> None:
        """A dot at the feet, and a pole of a person's height."""
        for x, y in positions:
            pole = project(self.camera, np.linspace((x, y, 0), (x, y, PERSON_METRES), 8))
            _stroke(self.image, pole, colour, 2)
            _dot(self.image, pole[0], 3, colour)

    def boxes(self, boxes: np.ndarray, colour: Colour) -> None:
        for box in boxes:
            _stroke(self.image, box[[[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]], colour, 1)


class PlanDrawing:
    """The ground from above, x to the right and y up, shaded by a [rows, columns] map of values in 0 to 1."""

    MARGIN = 36

    def __init__(self, ground: Ground, shades: np.ndarray, longest_side: int) -> None:
        extent = np.array(ground.shape) * ground.cell
        self.scale = (longest_side - 2 * self.MARGIN) / extent.max()
        self.corner = np.array([ground.x[0], ground.y[0] + extent[0]])
        height, width = np.ceil(extent * self.scale).astype(int).tolist()
        grey = stretch((shades[::-1] * 255).astype(np.uint8), (height, width))
        shaded = cv2.cvtColor(cv2.applyColorMap(grey, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)
        self.image = np.pad(shaded, [(self.MARGIN,) * 2] * 2 + [(0, 0)], constant_values=255)

    def pixels(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self.corner) * (self.scale, -self.scale) + self.MARGIN

    def people(self, positions: np.ndarray, colour: Colour) -> None:
        for pixel in self.pixels(positions):
            _dot(self.image, pixel, 3, colour)

    def trail(self, positions: np.ndarray, colour: Colour, name: str) -> None:
        """Someone who has walked through these positions."""
        pixels = self.pixels(positions)
        _stroke(self.image, pixels, colour, 2)
        _dot(self.image, pixels[-1], 5, colour)
        corner = (pixels[-1] + (8, -5)).astype(int).tolist()
        cv2.putText(self.image, name, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, WHITE, 1, cv2.LINE_AA)

    def camera(self, camera: Camera, colour: Colour) -> None:
        """Its place and heading; at the picture's edge if it stands further out."""
        pixel = np.clip(self.pixels(camera.position[:2]), 8, np.array(self.image.shape[1::-1]) - 8)
        heading = camera.rotation[2, :2] * (1, -1)
        _stroke(self.image, np.stack([pixel, pixel + 26 * heading]), colour, 2)
        _dot(self.image, pixel, 4, colour)
        caption(self.image, camera.name, (int(pixel[0]) + 9, int(pixel[1]) + (20 if heading[1] < 0 else -10)))


def beside_plan(views: list[np.ndarray], plan: np.ndarray) -> np.ndarray:
    """One picture: the views in a grid, and the plan to their right."""
    columns = math.ceil(math.sqrt(len(views)))
    height, width = (side + 4 for side in views[0].shape[:2])
    shape = max(math.ceil(len(views) / columns) * height, len(plan)), columns * width + plan.shape[1], 3
    sheet = np.full(shape, 255, np.uint8)
    for number, view in enumerate(views):
        top, left = number // columns * height, number % columns * width
        sheet[top : top + view.shape[0], left : left + view.shape[1]] = view
    sheet[: len(plan), columns * width :] = plan
    return sheet
