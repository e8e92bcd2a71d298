"""The cores that this process may use, and the threads that use them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

# In multiplications.
_WORTH_A_THREAD, _WORTH_COUNTING = 5e7, 2e9
_work_so_far = 0.0


@cache
def core_count() -> int:
    """It heeds affinity and a container's quota, either of which can leave far fewer than the machine has."""
    # Here, since a small picture is done before this could be imported.
    import joblib

    return joblib.cpu_count()


def cores_for(multiplications: float) -> int:
    """How many should share this much work. Counting them takes time, so it waits until as much work has been done."""
    global _work_so_far
    _work_so_far += multiplications
    return core_count() if multiplications > _WORTH_A_THREAD and _work_so_far > _WORTH_COUNTING else 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "keras_symsr")


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, for work that releases the GIL and does not call this in turn."""
    return list(_pool().map(function, items) if len(items) > 1 else map(function, items))


# A forked child, such as a data loader's worker, inherits the pool but not its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
