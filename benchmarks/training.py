"""Training images per second through `fewview train`, beside a plain float32 PyTorch loop with a DataLoader.

    python benchmarks/training.py STORE

Both train ResNet-18 in batches of 16 samples with 3 views each. Ours is timed with every layer learning,
which is the same arithmetic as the plain loop, and as the recipe `classify` has it.
"""

import argparse
import io
import itertools
import subprocess
import sys
import tempfile
import time

import numpy as np
import timm
import torch
from common import print_ratio
from PIL import Image
from torchvision import transforms

from fewview.config.recipe import Recipe
from fewview.runs.run import Run
from fewview.runtime.device import Device
from fewview_data.store import Store

VIEWS = 3
PLAIN_STEPS = 20
DEVICE = Device.best().where


class Views(torch.utils.data.Dataset):
    """The image files are in memory already, which favours the plain loop."""

    def __init__(self, store):
        rows, cameras = store.split("train"), range(store.manifest.camera_count)
        self.files = [store.encoded([row] * len(cameras), cameras) for row in rows]
        self.labels = store.labels[rows]
        self.transform = transforms.Compose(
            [
                transforms.RandomHorizontalFlip(),
                transforms.RandomAffine(0, (0.06, 0.06), (0.85, 1.15), fill=255),
                transforms.ToTensor(),
                transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
            ]
        )

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        files = [
            self.files[index][camera] for camera in np.random.permutation(len(self.files[index]))[:VIEWS]
        ]
        images = [self.transform(Image.open(io.BytesIO(file)).convert("RGB")) for file in files]
        return torch.stack(images), self.labels[index]


def plain_seconds(store):
    """Per image, after two steps of warming up."""
    backbone = timm.create_model(Recipe().backbone, pretrained=True, num_classes=0).to(DEVICE)
    head = torch.nn.Linear(backbone.num_features, len(store.manifest.classes)).to(DEVICE)
    optimiser = torch.optim.AdamW([*backbone.parameters(), *head.parameters()], 1e-4)
    loader = torch.utils.data.DataLoader(Views(store), 16, shuffle=True, num_workers=1, drop_last=True)
    ends = []
    for images, labels in itertools.islice(loader, 2 + PLAIN_STEPS):
        features = backbone(images.flatten(0, 1).to(DEVICE)).unflatten(0, images.shape[:2])
        loss = torch.nn.functional.cross_entropy(head(features.amax(dim=1)), labels.to(DEVICE))
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        loss.item()  # waits for a GPU
        ends.append(time.perf_counter())
    return (ends[-1] - ends[1]) / (len(ends) - 2) / (16 * VIEWS)


def our_seconds(store, *keys):
    """Per image in the second epoch: waiting for Ray Data counts, and Ray's start does not."""
    keys += (
        "stages=[task]",
        "epochs=2",
        "batch=16",
        f"train_views=[{VIEWS},{VIEWS}]",
        "validations=1",
        "studies=[]",
    )
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fewview", "train", "classify", "--data", store, "--out", out]
        # Four cameras keep the evaluation that follows short; the steps cost the same.
        subprocess.run([*command, *keys, "cameras=[0,3,6,9]"], check=True, capture_output=True)
        epoch = Run.open(out).history("task")[-1]
    return epoch["seconds"] / epoch["images"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    path = parser.parse_args().store
    plain = plain_seconds(Store.open(path))
    target = 1.3 if Device.best().dtype == torch.float32 else 2.5
    print_ratio("An image, `classify`", our_seconds(path), plain, target)
    print_ratio(
        "An image, all layers learning",
        our_seconds(path, "classify.frozen=0", "freeze_norm=false"),
        plain,
        target,
    )
