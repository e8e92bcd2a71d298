import numpy as np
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


@pytest.fixture
def picture():
    """A colour ramp of 64x48, with a white disc in its upper left quarter."""
    y, x = np.mgrid[:48, :64]
    pixels = np.dstack([40 + 3 * x, 40 + 3 * y, np.full(x.shape, 110)]).astype(np.uint8)
    pixels[np.hypot(y - 12, x - 16) < 7] = 255
    return pixels
