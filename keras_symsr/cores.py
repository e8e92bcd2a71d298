import os


def core_count() -> int:
    """The cores that this process may use, which in a container can be far fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
