"""What an image costs in `fewview label` once the detector is loaded: reading, resizing and detecting.

python benchmarks/label_speed.py SITE...
"""

import sys

from common import mean_cost

from fewview.cli.label import pretrained_detector
from fewview_data.files.source import Source
from fewview_data.labelling.detections import detection_job
from fewview_data.rigs.site import open_site

IMAGES = 16

for folder in sys.argv[1:]:
    site = open_site(Source.open(folder))
    cameras = len(site.rig.cameras)
    job = detection_job(site, site.frames.numbers[: max(IMAGES // cameras, 1)], pretrained_detector())
    print(f"{folder}: {mean_cost(job.make, job.items).cpu / cameras:.2f} s of a core an image (target 0.8)")
