"""The public data sets that `fewview fetch` knows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    about: str
    url: str
    command: str
    """What makes a store of it."""
    sha256: str | None = None
    """Only where one has been published."""
    instead: str = ""
    """What gives much the same store, for when the address is dead."""


def _render_them(layout: str) -> str:
    return (
        "This address has been reported dead. Render the views instead: `fewview fetch modelnet40 MESHES`, "
        f"then `fewview render MESHES STORE --layout {layout}`."
    )


DOWNLOADS = {
    "modelnet10": Download(
        "ModelNet10: 4,899 aligned meshes (Wu et al., CVPR 2015)",
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        "render",
        "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
        "`modelnet40-aligned`, on another server, has the same ten classes among its forty.",
    ),
    "modelnet40": Download(
        "ModelNet40: 12,311 meshes in the original release, not aligned (Wu et al., CVPR 2015)",
        "https://modelnet.cs.princeton.edu/ModelNet40.zip",
        "render",
        "42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac",
        "`modelnet40-aligned` has the same meshes, aligned, on another server.",
    ),
    "modelnet40-aligned": Download(
        "ModelNet40 aligned by hand (Sedaghat et al., BMVC 2017)",
        "https://lmb.informatik.uni-freiburg.de/resources/datasets/ORION/modelnet40_manually_aligned.tar",
        "render",
        instead="`modelnet40` has the same meshes unaligned, and those of `modelnet10` are aligned.",
    ),
    "modelnet40-12views": Download(
        "The published 12 renders of each ModelNet40 mesh (Su et al., ECCV Workshops 2018)",
        "http://supermoe.cs.umass.edu/shape_recog/shaded_images.tar.gz",
        "prepare",
        instead=_render_them("ring12"),
    ),
    "modelnet40-20views": Download(
        "The published 20 renders of each ModelNet40 mesh (Kanezaki et al., CVPR 2018)",
        "https://data.airc.aist.go.jp/kanezaki.asako/data/modelnet40v2png_ori4.tar",
        "prepare",
        instead=_render_them("dodeca20"),
    ),
    "ilab-2m": Download(
        "iLab-2M: toy vehicles on a turntable, a subset of iLab-20M (Borji et al., CVPR 2016)",
        "http://ilab.usc.edu/ilab2m/iLab-2M.tar.gz",
        "prepare",
    ),
    "wildtrack": Download(
        "Wildtrack: 400 annotated frames from 7 calibrated cameras (Chavdarova et al., CVPR 2018)",
        "http://documents.epfl.ch/groups/c/cv/cvlab-unit/www/data/Wildtrack/Wildtrack_dataset_full.zip",
        "prepare",
        instead="`fewview fetch multiviewx` tells how to get a synthetic scene of the same kind.",
    ),
}

BY_HAND = {
    "scanobjectnn": """\
ScanObjectNN's authors ask you to accept their terms first.
  1. Fill in the form at https://hkust-vgd.github.io/scanobjectnn/
  2. Download object_dataset.zip and the split file main_split.txt (points in colour), or h5_files.zip.
  3. fewview render object_dataset.zip STORE --split-file main_split.txt
     or: fewview render h5_files.zip STORE --only '*main_split/*_objectdataset.h5'""",
    "multiviewx": """\
MultiviewX is shared through OneDrive, which needs a browser.
  1. Follow the download link at https://github.com/hou-yz/MultiviewX
  2. fewview prepare MultiviewX.zip STORE""",
}
