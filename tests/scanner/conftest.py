import pytest

from keras_symsr.scanner import SimulatedScanner, drawn_page


@pytest.fixture(scope="session")
def page():
    return drawn_page(400, inches=(4, 3.5))


@pytest.fixture
def scans(page, tmp_path):
    return SimulatedScanner().write_scans(page, 400, tmp_path / "scans", (50, 100, 200))
