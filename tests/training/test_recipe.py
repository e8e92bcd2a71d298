import pytest

from keras_symsr import InputError, Recipe
from keras_symsr.training.starting_model import starting_model
from zoo.catalogue import TRAINED_NAMES, recipe_files

TEXT = 'data = "photos d\'été"\nsteps = 20\nlearning_rate = 1\n\n[shape]\ndepth = 2\n'


def test_a_recipe_saved_on_windows_reads_as_a_clean_one(tmp_path):
    (tmp_path / "clean.toml").write_text(TEXT, "utf-8")
    (tmp_path / "windows.toml").write_text(TEXT, "utf-8-sig", newline="\r\n")
    expected = Recipe(data=tmp_path / "photos d'été", steps=20, learning_rate=1.0, shape={"depth": 2})
    assert Recipe.create(tmp_path / "windows.toml") == Recipe.create(tmp_path / "clean.toml") == expected


def test_settings_override_the_file(tmp_path):
    (tmp_path / "recipe.toml").write_text(TEXT, "utf-8")
    recipe = Recipe.create(tmp_path / "recipe.toml", steps=7, seed=None, shape={"fields": "8"})
    assert (recipe.steps, recipe.seed, recipe.shape) == (7, 0, {"depth": 2, "fields": "8"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stpes = 3", "'stpes': did you mean 'steps'"),
        ('steps = "many"', "steps cannot be 'many': Expected int"),
        ("steps = 0", "Expected int >= 1"),
        ("steps 3", "line 1"),
        ("[shape]\ndpeth = 2", "'dpeth'"),
        ('architecture = "gan"', "'gan'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        starting_model(Recipe.create(tmp_path / "recipe.toml"))


@pytest.mark.parametrize("name", TRAINED_NAMES)
def test_every_preset_has_a_recipe_of_its_scale(name):
    assert {Recipe.create(file).scale for file in recipe_files(name)} == {int(name[-1])}


def test_damage_to_pages_needs_pages(tmp_path):
    with pytest.raises(InputError, match="needs `pages`"):
        Recipe(data=tmp_path, output=tmp_path / "m.keras", degrade={"jpeg": 1}, degrade_pages={"blur": 1}).places()
