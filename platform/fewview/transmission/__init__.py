"""Resolution-aware transmission (Hakimi and Narayanan): what each camera should send over a slow link."""

from fewview.config.tasks import TaskSpec

SPEC = TaskSpec(
    "fewview.transmission.task:Transmission",
    "objects",
    ("classify", "transmit"),
    stages=("task", "selector"),  # All schemes share one classifier, so there is no joint stage.
    views_is_a_limit=True,
    pretraining=("fewview.transmission.training.superres_stage:SuperresStage",),
    evaluators="fewview.transmission.evaluation.evaluators:EVALUATORS",
    presenter="fewview.transmission.report.presenter:SchemePresenter",
    planner="fewview.transmission.sweep:TransmissionPlanner",
)
