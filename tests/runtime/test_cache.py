import os
import subprocess
import sys

from tests.helpers import QUICK

CODE = f"""
import zlib, numpy, keras_symsr
from keras_symsr.runtime import cache
compiled, count = cache.compiled, []
cache.compiled = lambda *given: count.append(1) or compiled(*given)
print(zlib.crc32(keras_symsr.upscale(numpy.arange(35, dtype="uint8").reshape(5, 7) ** 2, {QUICK!r})), len(count))
"""


def run(cache_home):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache_home)}
    result = subprocess.run([sys.executable, "-c", CODE], env=environment, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return tuple(map(int, result.stdout.split()))


def test_a_missing_damaged_or_unusable_cache_only_costs_time(tmp_path):
    picture, compiled = run(tmp_path)
    entries = sorted((tmp_path / "keras_symsr").iterdir())
    assert len(entries) == compiled > 4
    assert run(tmp_path) == (picture, 0)

    entries[0].write_bytes(entries[0].read_bytes()[:-9])
    entries[1].write_bytes(entries[1].read_bytes().replace(b"\xc3", b"\xcc"))
    entries[2].write_bytes(entries[3].read_bytes())
    entries[3].write_bytes(b"")
    assert run(tmp_path) == (picture, 4)
    assert run(tmp_path) == (picture, 0)
    # A file where the folder should be stops even root from writing.
    assert run(entries[0]) == (picture, compiled)
