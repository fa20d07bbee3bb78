"""The script that a researcher would write in place of each command: `python plain.py NAME ARGUMENT…`.

Each imports only what it needs and checks nothing. Those with a network do its arithmetic alone: they run no
selector, score no policy and save no file.
"""

import io
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

BATCH = 16


def fetch(url: str, folder: str) -> None:
    import urllib.request
    import zipfile

    zipfile.ZipFile(urllib.request.urlretrieve(url)[0]).extractall(folder)


def _views(mesh: Path, size: int, count: int | None = None) -> list[bytes]:
    from render_peers import pyrender_views

    from fewview_render.settings import RenderSettings

    return pyrender_views(mesh, RenderSettings(size=size).cameras()[:count])


def _draw(mesh: Path, folder: Path, size: int) -> None:
    for number, png in enumerate(_views(mesh, size)):
        (folder / f"{mesh.stem}_{number}.png").write_bytes(png)


def render(meshes: str, folder: str, size: str) -> None:
    _on_every_core(partial(_draw, size=int(size)), Path(meshes).rglob("*.off"), folder)


def _open_and_save(file: Path, folder: Path) -> None:
    from PIL import Image

    with Image.open(file) as image:
        image.save(folder / f"{file.parent.name}-{file.name}")


def prepare(images: str, folder: str) -> None:
    _on_every_core(_open_and_save, Path(images).rglob("*.??g"), folder)


def _on_every_core(work, files, folder: str) -> None:
    Path(folder).mkdir()
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(work, folder=Path(folder)), files, chunksize=8))


def _table(store: str):
    import pandas as pd

    return pd.read_parquet(Path(store, "shards"))


def _decoded(png: bytes):
    import numpy as np
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def inspect(store: str, picture: str) -> None:
    import numpy as np
    from PIL import Image

    table = _table(store)
    print(table.groupby(["label", "split"]).size())
    rows = table.filter(like="view_").to_numpy()[:12]
    Image.fromarray(np.vstack([np.hstack(list(map(_decoded, row))) for row in rows])).save(picture)


def read(store: str) -> None:
    for png in _table(store).filter(like="view_").to_numpy().flat:
        _decoded(png)


def export_store(store: str, folder: str) -> None:
    Path(folder).mkdir()
    for number, png in enumerate(_table(store).filter(like="view_").to_numpy().flat):
        Path(folder, f"{number}.png").write_bytes(png)


def _backbone():
    import timm

    return timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0)


def _pooled(backbone, samples):
    import numpy as np
    import torch

    images = torch.tensor(np.array([list(map(_decoded, views)) for views in samples])) / 255
    features = backbone(images.flatten(0, 1).permute(0, 3, 1, 2).contiguous())
    return features.unflatten(0, images.shape[:2]).amax(dim=1)


def passes(store: str, *plans: str) -> None:
    """A plan is `learn` or `run`, a split, the views of a sample, and how often: `learn:train:3:2`."""
    import torch

    table, backbone = _table(store), _backbone()
    optimiser = torch.optim.AdamW(backbone.parameters(), 1e-5)
    held_out = (table["split"] == "train") & (table.index % 10 == 0)
    table["split"] = table["split"].mask(held_out, "validation")
    for mode, split, views, times in (plan.split(":") for plan in plans):
        rows = table if split == "all" else table[table["split"] == split]
        samples = rows.filter(like="view_").to_numpy()[:, : int(views)]
        for start in [*range(0, len(samples), BATCH)] * int(times):
            with torch.set_grad_enabled(mode == "learn"):
                pooled = _pooled(backbone.train(mode == "learn"), samples[start : start + BATCH])
            if mode == "learn":
                pooled.mean().backward()
                optimiser.step()
                optimiser.zero_grad()


def predict_meshes(meshes: str, size: str) -> None:
    import torch

    backbone = _backbone().eval()  # first, since importing timm after Mesa has loaded can crash
    samples = [_views(mesh, int(size), 2) for mesh in Path(meshes).rglob("*.off")]
    with torch.no_grad():
        for start in range(0, len(samples), BATCH):
            _pooled(backbone, samples[start : start + BATCH])


def export_run(file: str, size: str) -> None:
    import torch

    example = torch.zeros(2, 3, int(size), int(size))
    torch.onnx.export(_backbone().eval(), (example,), file, dynamic_shapes=[{0: "views"}], verbose=False)


def report(charts: str) -> None:
    from matplotlib.figure import Figure

    for _ in range(int(charts)):
        axes = Figure().subplots()
        axes.plot(range(10), label="line")
        axes.legend()
        axes.figure.savefig(io.BytesIO(), format="svg")


def score(truth: str, found: str) -> None:
    import numpy as np
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    people, detections, matched = np.loadtxt(truth), np.loadtxt(found), 0
    for frame in np.unique(people[:, 0]):
        distances = cdist(*(rows[rows[:, 0] == frame, 1:] for rows in (people, detections)))
        matched += (distances[linear_sum_assignment(np.where(distances < 20, distances, 1e6))] < 20).sum()
    print(1 - (len(people) + len(detections) - 2 * matched) / len(people))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
