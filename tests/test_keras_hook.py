import pytest

from keras_symsr.presets.records import model_file
from tests.helpers import QUICK, python


@pytest.mark.parametrize(
    "imports", ["keras_symsr, keras", "tensorflow, keras, keras_symsr", "keras_symsr.layers, keras"]
)
def test_keras_loads_our_files_whatever_the_order_of_imports(imports):
    assert python(f"import {imports}; print(keras.models.load_model({str(model_file(QUICK))!r}).scale)") == "2\n"
