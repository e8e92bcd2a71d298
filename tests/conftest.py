import getpass
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from tests.helpers import SHARED, sample

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Where oneDNN is on by default, its batch-of-one convolution can make the suite many times slower.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Shared by the workers and the commands that they start, and gone with the machine's temporary files.
os.environ["XDG_CACHE_HOME"] = str(Path(tempfile.gettempdir(), f"keras_symsr_tests_{getpass.getuser()}"))
settings.register_profile("quick", max_examples=12, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the benchmark sets and peers' weights in ../shared")
    return SHARED


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for n, (y, x) in enumerate([(0, 40), (60, 100), (140, 20), (150, 150)]):
        Image.fromarray(sample()[y : y + 72, x : x + 90]).save(folder / f"{n}.png")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)
