"""Finding people on the ground plane from several calibrated cameras."""

from fewview.config.tasks import TaskSpec

SPEC = TaskSpec("fewview.tasks.detect.task:Detection", "frames", ("detect",))
