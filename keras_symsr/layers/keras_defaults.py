import contextlib
from collections.abc import Iterator

import keras


@contextlib.contextmanager
def keras_defaults() -> Iterator[None]:
    """Layers made in here are channels-last and float32, whatever the user has set for their own models.

    A layer reads these settings once, when it is made. Ours add small corrections to a picture, which float16 rounds.
    """
    config = keras.config
    policy, floatx, data_format = config.dtype_policy(), config.floatx(), config.image_data_format()
    config.set_dtype_policy("float32")
    config.set_floatx("float32")
    config.set_image_data_format("channels_last")
    try:
        yield
    finally:
        config.set_dtype_policy(policy)
        config.set_floatx(floatx)
        config.set_image_data_format(data_format)
