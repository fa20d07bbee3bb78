import pytest

from fewview.recipe import load_recipe
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run

QUICK = {"epochs": 2, "batch": 12, "episodes": 2, "augmented_copies": 1, "validations": 1, "examples": 2}
QUICK["studies"] = []


@pytest.fixture(scope="session")
def quick_recipe():
    """`quick_recipe(**keys)` is `classify`, cut down to a few steps."""
    return lambda name="classify", **keys: load_recipe(name, QUICK | keys)


@pytest.fixture(scope="session")
def tiny_recipe(quick_recipe):
    """The same with a backbone of a few thousand weights, for tests that need it to learn nothing."""
    return lambda name="classify", **keys: quick_recipe(
        name, backbone="test_resnet", pretrained=False, **keys
    )


@pytest.fixture(scope="session")
def shape_run(quick_recipe, shape_store, tmp_path_factory):
    """A finished run of all three stages on `shape_store`. Read-only."""
    return train_here(plan_run(quick_recipe(), shape_store, tmp_path_factory.mktemp("trained") / "run"))
