import pytest
from PIL import Image

from keras_symsr import upscale_file
from tests.helpers import QUICK, sample


@pytest.fixture
def photo():
    return Image.fromarray(sample()[30:60, 90:130])


@pytest.fixture
def enlarge():
    def run(source, ending=None, **options):
        return upscale_file(source, source.with_name(f"out{ending or source.suffix}"), QUICK, overwrite=True, **options)

    return run
