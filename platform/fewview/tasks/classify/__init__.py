"""Multi-view classification with MVCNN."""

from fewview.config.tasks import TaskSpec

SPEC = TaskSpec(
    "fewview.tasks.classify.task:Classification", "objects", ("classify", "aggregator", "head_epochs")
)
