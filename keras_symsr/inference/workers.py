"""The threads that tiles run on."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from keras_symsr.cores import core_count


@cache
def tile_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "keras_symsr")


# A forked child, such as a data loader's worker, inherits the pool but not its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=tile_pool.cache_clear)
