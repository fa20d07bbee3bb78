import pytest

from fewview.runs.run import Run

SMALL_RUN = [
    *("transmit.whole=32", "transmit.input=32", "cameras=[0,3,6,9]", "views=2", "precision=float32"),
    *("epochs=2", "batch=14", "validations=1", "episodes=2", "examples=2", "lr=5e-4"),
    *("transmit.superres.width=8", "transmit.superres.steps=40", "transmit.superres.pixel_share=0.9"),
    *("transmit.superres.perceptual=0.001", "transmit.superres.adversarial=0.0001"),
]


@pytest.fixture(scope="session")
def transmit_run(cli, shape_store, tmp_path_factory):
    """A run of `transmit` with all three losses, by two workers on Ray Train. Read-only."""
    out = tmp_path_factory.mktemp("transmit") / "run"
    result = cli(
        "train", "transmit", "--data", shape_store, "--out", out, "--workers", 2, "--json", *SMALL_RUN
    )
    assert result.exit_code == 0, result.stderr
    assert result.json()["results"] == Run.open(out).results()
    return Run.open(out)
