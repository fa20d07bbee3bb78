"""Generated meshes on which choosing the next view matters.

Each is a kiosk with a sign at the back of its doorway, and the sign is its class. Only the three cameras of
the ring that face the doorway can read it. The roof, which every camera sees, tells which way the doorway
faces and nothing about the class. So any first view says where to look, and no fixed second view is enough.
"""

from pathlib import Path

import numpy as np

SIGNS = {
    "bar": ["...", "###", "..."],
    "block": ["###", "###", "###"],
    "cross": [".#.", "###", ".#."],
    "dots": ["#.#", "...", "#.#"],
    "frame": ["###", "#.#", "###"],
    "post": [".#.", ".#.", ".#."],
}
LIGHT, MEDIUM, DARK = 255, 140, 20
# By quarter turn of the kiosk: the roof's height, its top's share of the walls' width and depth, its tone.
ROOFS = [(0.1, 1.0, 1.0, LIGHT), (1.3, 0.0, 0.0, LIGHT), (0.9, 0.0, 1.0, MEDIUM), (0.5, 0.6, 0.6, 70)]

Quad = tuple[list[tuple[float, float, float]], int]
"""Four corners and a tone of grey."""


def write_shapes(folder: str | Path, train: int, test: int, seed: int = 0, validation: int = 0) -> None:
    """Write so many OFF meshes of each class for each split, as `<class>/<split>/<class>_0001.off`."""
    splits = ["train"] * train + ["test"] * test + ["val"] * validation
    for label, (name, sign) in enumerate(SIGNS.items()):
        for number, split in enumerate(splits):
            random = np.random.default_rng([seed, label, number])
            quarter = number % len(ROOFS)
            turn = quarter * np.pi / 2 + random.uniform(-0.08, 0.08)
            path = Path(folder, name, split, f"{name}_{number + 1:04d}.off")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_off(_kiosk(sign, ROOFS[quarter], random), turn))


def _kiosk(sign: list[str], roof: tuple[float, float, float, int], random: np.random.Generator) -> list[Quad]:
    """With its doorway toward -y."""
    x, y, height = random.uniform(1.05, 1.2), random.uniform(1.05, 1.2), random.uniform(2.1, 2.3)
    back = -y + random.uniform(0.9, 1.0)
    quads = [_upright(-x, x, y, 0, height, LIGHT), _upright(-x, x, back, 0, height, LIGHT)]
    quads.append(([(-x, -y, 0), (x, -y, 0), (x, y, 0), (-x, y, 0)], LIGHT))
    quads += [
        ([(side, -y, 0), (side, y, 0), (side, y, height), (side, -y, height)], LIGHT) for side in (-x, x)
    ]

    rise, width_share, depth_share, tone = roof
    ridge = height + rise * random.uniform(0.85, 1.15)
    around = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    eaves = [(a * x, b * y, height) for a, b in around]
    top = [(a * x * width_share, b * y * depth_share, ridge) for a, b in around]
    quads += [([eaves[i - 1], eaves[i], top[i], top[i - 1]], tone) for i in range(4)]
    quads.append((top, tone))

    cell = random.uniform(0.42, 0.47)
    for row, line in enumerate(reversed(sign)):
        for column in (column for column, mark in enumerate(line) if mark == "#"):
            left, bottom = (column - 1.5) * cell, 0.1 + row * cell
            quads.append(_upright(left, left + cell, back - 0.02, bottom, bottom + cell, DARK))
    return quads


def _upright(left: float, right: float, y: float, bottom: float, top: float, tone: int) -> Quad:
    return [(left, y, bottom), (right, y, bottom), (right, y, top), (left, y, top)], tone


def _off(quads: list[Quad], turn: float) -> str:
    cosine, sine = np.cos(turn), np.sin(turn)
    corners = np.reshape([corners for corners, _ in quads], (-1, 3))
    lines = ["OFF", f"{len(corners)} {len(quads)} 0"]
    lines += [f"{cosine * x - sine * y:.4f} {sine * x + cosine * y:.4f} {z:.4f}" for x, y, z in corners]
    for number, (_, tone) in enumerate(quads):
        lines.append(" ".join(map(str, [4, *range(4 * number, 4 * number + 4), tone, tone, tone])))
    return "\n".join(lines) + "\n"
