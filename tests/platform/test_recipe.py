import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewview.config.loading import NAMED, load_recipe, parse_overrides
from fewview.config.recipe import Recipe
from fewview.config.stored import unrecorded_defaults
from fewview_base.errors import InputError


def test_typed_overrides_become_values():
    typed = ["lr=1e-4", "epsilon.end=0.1", "cameras=5,0,2", "stages=[joint,task]", "Views=3"]
    recipe = load_recipe("classify", parse_overrides(typed))
    assert (recipe.lr, recipe.epsilon.end, recipe.views) == (0.0001, 0.1, 3)
    assert recipe.cameras == ("0", "2", "5")  # They stay text until a store says whether they are names.
    assert recipe.stages == ("task", "joint")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("veiws=3", "Did you mean 'views'"),
        ("epsilon.shap=cosine", "Did you mean 'epsilon.shape'"),
        ("views=0", "views=0"),
        ("lr=.nan", "lr=nan"),
        ("epsilon.shape=square", "'linear', 'cosine' or 'exponential'"),
        ("train_views=[4,1]", "least number first"),
        ("views", "key=value"),
    ],
)
def test_wrong_keys_are_named(typed, said):
    with pytest.raises(InputError, match=said):
        load_recipe("classify", parse_overrides([typed]))


def test_the_papers_recipe_has_the_papers_settings():
    recipe = load_recipe("mvcnn")
    assert (recipe.lr, recipe.batch, recipe.epochs, recipe.selector_lr) == (5e-5, 8, 10, 1e-4)
    assert (recipe.gamma, recipe.joint_lr_factor, recipe.train_views, recipe.reward) == (
        0.99,
        0.2,
        None,
        "task",
    )
    assert (recipe.weight_decay, recipe.warmup, recipe.schedule) == (1e-4, 0.1, "cosine")
    assert recipe.classify.frozen == 0


@pytest.mark.parametrize("name", sorted(NAMED))
def test_a_saved_recipe_loads_as_itself(name, tmp_path):
    recipe = load_recipe(name)
    (tmp_path / "saved.yaml").write_text(recipe.to_yaml())
    assert load_recipe(str(tmp_path / "saved.yaml")) == recipe


def test_a_file_changes_a_named_recipe_and_names_files_beside_it(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(
        "\ufeffrecipe: mvcnn\r\nepsilon: {end: 0.2}\r\nreward: r.py:f\r\n".encode()
    )
    recipe = load_recipe(str(tmp_path / "mine.yaml"))
    assert (recipe.batch, recipe.epsilon.end, recipe.reward) == (8, 0.2, f"{tmp_path}/r.py:f")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(views=st.integers(3, 9), gamma=st.floats(0, 0.9))
def test_later_keys_leave_an_earlier_stage_shared(views, gamma):
    base = Recipe()
    changed = base.updated({"views": views, "gamma": gamma})
    assert changed.stage_key("task") == base.stage_key("task")
    assert changed.stage_key("selector") != base.stage_key("selector")
    assert base.updated({"seed": views}).stage_key("task") != base.stage_key("task")


def test_own_code_counts_by_content_not_by_place(tmp_path):
    keys = []
    for folder, text in (("a", "f = 1"), ("b", "f = 1"), ("c", "f = 2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "r.py").write_text(text)
        keys.append(Recipe().updated({"reward": "r.py:f"}, tmp_path / folder).stage_key("selector"))
    assert keys[0] == keys[1] != keys[2]


def test_every_key_added_since_format_1_names_its_legacy_value():
    recipe = Recipe()
    assert recipe.values().keys() - unrecorded_defaults()["classify"].keys() == recipe.legacy_values().keys()


def test_weights_count_by_content_not_by_name(tmp_path):
    keys = []
    for path, content in (("a/model", b"1"), ("b/model", b"2"), ("b/other", b"1")):
        (file := tmp_path / f"{path}.safetensors").parent.mkdir(exist_ok=True)
        file.write_bytes(content)
        keys.append(Recipe().updated({"weights": str(file)}).stage_key("task"))
    assert keys[0] == keys[2] != keys[1]
