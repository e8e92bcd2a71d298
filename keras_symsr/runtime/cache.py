"""Machine code for a stage: from this process, from the user's cache, or compiled. The cache only saves time."""

import contextlib
import hashlib
import os
import threading
from functools import cache
from pathlib import Path

import llvmlite
import platformdirs

from keras_symsr.atomic import atomic_path
from keras_symsr.runtime.backend import Code, Processor, link
from keras_symsr.runtime.stages import Stage

_lock = threading.RLock()
_addresses: dict[tuple[Stage, Processor], int] = {}

# A child must not inherit LLVM in the middle of another thread's call.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@cache
def _version() -> bytes:
    """Changes whenever the code for a stage could: it covers every module that the writing of it runs."""
    package = Path(__file__).parent.parent
    sources = sorted([*package.glob("runtime/*.py"), *package.glob("imaging/*.py")])
    return hashlib.sha256(b"".join([llvmlite.__version__.encode(), *map(Path.read_bytes, sources)])).digest()


def compiled(stage: Stage, processor: Processor, name: str = "stage") -> bytes:
    code = Code(name, processor)
    stage.write(code)
    return code.object_code()


def _object_code(stage: Stage, processor: Processor, name: str) -> bytes:
    def seal(content: bytes) -> bytes:
        return hashlib.sha256(name.encode() + content).digest()

    path = platformdirs.user_cache_path("keras_symsr", appauthor=False) / name
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == seal(stored[32:]):
            return stored[32:]
    content = compiled(stage, processor, name)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_path(path) as draft:
            draft.write_bytes(seal(content) + content)
    return content


def address(stage: Stage, processor: Processor) -> int:
    with _lock:
        if (stage, processor) not in _addresses:
            key = hashlib.sha256(_version() + repr((stage, processor)).encode()).hexdigest()
            name = f"{type(stage).__name__.lower()}_{key[:32]}"
            _addresses[stage, processor] = link(name, _object_code(stage, processor, name))
        return _addresses[stage, processor]
