import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from keras_symsr.imaging import d4
from keras_symsr.imaging.raster import Raster
from keras_symsr.imaging.strength import Damage, flat_noise, measure, table_step
from tests.helpers import sample


def noisy(pixels, sigma):
    return np.rint(pixels + np.random.default_rng(0).normal(0, sigma, pixels.shape)).clip(0, 255).astype(np.uint8)


def as_jpeg(pixels, quality):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=quality)
    return Image.open(stream)


def measured(pixels):
    return measure(Raster.of(np.ascontiguousarray(np.atleast_3d(pixels))))


@pytest.mark.parametrize("sigma", [5, 10, 20])
@pytest.mark.parametrize("channels", [1, 3])
def test_noise_is_found_at_its_size(sigma, channels):
    found = measured(noisy(sample()[..., :channels], sigma))
    assert (found.noise, found.jpeg_step) == (pytest.approx(sigma, rel=0.2), 0)


@pytest.mark.parametrize("grey", [10, 245])
def test_noise_near_black_or_white_is_found_at_its_size(grey):
    assert measured(noisy(np.full((200, 200, 1), grey), 15)).noise == pytest.approx(15, rel=0.2)


def test_noise_is_found_under_a_jpeg_that_erases_its_finest_part():
    flat = np.asarray(as_jpeg(noisy(np.full((200, 200), 128), 15), 60))
    assert measured(flat).noise > 5


def test_little_of_gravel_that_leaves_no_quiet_part_is_taken_for_noise(rng):
    stones = ndimage.gaussian_filter(rng.normal(size=(200, 200, 1)), (0.4, 0.4, 0))
    nearness = np.linspace(12, 30, 200)[:, None, None]
    gravel = np.rint((140 + stones * nearness) * [1, 0.93, 0.8]).clip(0, 255).astype(np.uint8)
    assert measured(gravel).strength < nearness.min() / 3


def test_a_fine_jpeg_adds_little_to_the_noise_found_in_grey_gravel(rng):
    stones = ndimage.gaussian_filter(rng.normal(size=(200, 200)), 0.5)
    gravel = np.rint(128 + 40 * stones).clip(0, 255).astype(np.uint8)
    jpeg = as_jpeg(gravel, 85)
    found = measure(Raster.of(np.atleast_3d(jpeg)), table_step(jpeg.quantization[0]))
    assert found.noise < 2 * measured(gravel).noise


def test_faint_noise_is_cleaned_only_where_little_detail_hides_it():
    soft = ndimage.gaussian_filter(sample().astype(float), (4, 4, 0))
    assert measured(noisy(soft, 1)).strength > 0
    assert measured(noisy(soft, 0)).strength == 0
    assert measured(noisy(sample(), 1)).strength == 0


@pytest.mark.parametrize("quality", [0, 75])
def test_training_expects_what_is_measured_on_flat_parts(quality):
    flat = noisy(np.full((200, 200, 3), 128), 12)
    flat = np.asarray(as_jpeg(flat, quality)) if quality else flat
    found = measured(flat)
    assert flat_noise(flat.astype(float), found.jpeg_step) == pytest.approx(found.noise, rel=0.2)


@pytest.mark.parametrize("quality", [30, 50, 75])
def test_a_jpeg_is_found_from_its_pixels_even_when_cropped(quality):
    jpeg = as_jpeg(sample(), quality)
    for pixels in (np.asarray(jpeg), np.asarray(jpeg)[3:-2, 5:-1]):
        assert measured(pixels).jpeg_step == pytest.approx(table_step(jpeg.quantization[0]), rel=0.2)


def test_clean_pictures_and_dots_need_next_to_no_cleaning():
    assert measured(sample()).strength < 1.5
    assert measured(np.asarray(Image.fromarray(sample()).convert("1")) * np.uint8(255)) == Damage()


def test_faint_texture_counts_as_clean_and_the_finest_jpeg_does_not():
    assert Damage(noise=1.4).strength == 0
    assert Damage(jpeg_step=table_step(as_jpeg(sample(), 100).quantization[0])).strength > 0


def test_sixteen_bits_measure_as_eight():
    pixels = noisy(sample(), 6)
    assert measured(pixels * np.uint16(257)).strength == measured(pixels).strength


@given(st.integers(20, 256), st.integers(20, 256), st.sampled_from([0, 4, 12]), st.sampled_from([40, 80, 100]))
def test_the_strength_is_the_same_whichever_way_up(height, width, sigma, quality):
    pixels = np.asarray(as_jpeg(noisy(sample(), sigma), quality))[-height:, :width]
    assert len({measured(element.apply(pixels)).strength for element in d4.ELEMENTS}) == 1
