"""Small, fast and exactly symmetric super-resolution models for Keras.

Importing this package loads nothing heavy: each name in __init__.pyi is imported when first used.
"""

import lazy_loader

from keras_symsr.keras_hook import register_with_keras

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_with_keras()
