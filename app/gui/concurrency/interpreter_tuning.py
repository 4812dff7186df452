"""Configures the interpreter for an event loop that shares the GIL with CPU-bound threads."""

import ctypes
import gc
import sys

#: Each call from Qt into Python waits this long for the GIL while a job computes. At the default
#: of 5 ms, the few dozen calls of one frame would add up to a visible stall.
SWITCH_INTERVAL_SECONDS = 0.0005
#: A full collection holds the GIL for 30 to 60 ms, and a large read triggers several a second.
#: So only the young generations are collected while the application is active.
GC_THRESHOLDS = (5000, 3, 2**31 - 1)
#: glibc's M_MMAP_THRESHOLD and M_ARENA_MAX. By default each pool thread keeps the buffers of its
#: largest read, which at a million photos adds up to 150 MB.
MALLOC_OPTIONS = {-3: 256 * 1024, -8: 2}


def tune_interpreter() -> None:
    """Apply the settings above. Call it before importing Qt and SQLAlchemy, to speed those up."""
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    gc.set_threshold(*GC_THRESHOLDS)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in MALLOC_OPTIONS.items():
            mallopt(option, value)
