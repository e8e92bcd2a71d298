import graphlib
import shutil

import pytest

from zoo import catalogue, queue


def test_recipes_that_start_from_each_other_stop_the_queue(tmp_path, monkeypatch):
    recipes = shutil.copytree(catalogue.RECIPES, tmp_path / "recipes")
    (recipes / "fsrcnn_x2.toml").write_text('start_from = "fsrcnn_x3"')
    (recipes / "fsrcnn_x3.toml").write_text('start_from = "fsrcnn_x2"')
    monkeypatch.setattr(catalogue, "RECIPES", recipes)
    monkeypatch.setattr(queue, "RUNS", tmp_path / "runs")
    monkeypatch.setattr(queue.time, "sleep", lambda _: pytest.fail("the queue waits"))
    with pytest.raises(graphlib.CycleError):
        queue.run_queue(["fsrcnn_x2"], tmp_path, tmp_path)
