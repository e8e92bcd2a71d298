"""Powell-Beale conjugate gradient, on NumPy vectors. `keras_symsr.training.full_batch` applies it to Keras models."""

from keras_symsr.conjugate_gradient.driver import Iteration, Result, Stop, minimize

__all__ = ["Iteration", "Result", "Stop", "minimize"]
