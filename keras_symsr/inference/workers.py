"""The threads that tiles run on."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def tile_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "keras_symsr")


# A forked child, such as a data loader's worker, inherits the pool but not its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=tile_pool.cache_clear)
