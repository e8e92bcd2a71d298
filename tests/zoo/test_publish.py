"""What publishing counts as new weights."""

import keras_symsr
from keras_symsr.models.specialists import specialist
from zoo.publish import is_shipped


def test_a_specialist_counts_as_new_only_once_it_has_changed():
    clean, damaged = (specialist(keras_symsr.load("symsr_photo_fast_x2"), denoises) for denoises in (False, True))
    damaged.set_weights([1.01 * weight for weight in damaged.get_weights()])
    assert is_shipped("symsr_photo_fast_x2", clean)
    assert not is_shipped("symsr_photo_fast_x2", damaged)
    assert not is_shipped("symsr_photo_fast_x9", clean)
