import inspect

import pytest

import keras_symsr

FUNCTIONS = [name for name in keras_symsr.__all__ if inspect.isfunction(getattr(keras_symsr, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_editors_and_wrappers_can_read_the_signature(name):
    signature = inspect.signature(getattr(keras_symsr, name))
    assert signature.return_annotation is not signature.empty
