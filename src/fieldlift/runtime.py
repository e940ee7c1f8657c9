"""Settings of the interpreter, for fieldlift's own processes. A program that imports it keeps its own."""

import gc
import os


def keep_numpy_to_one_thread() -> None:
    """Most of our matrices are so small that more threads only spin, for minutes on a busy machine.

    Call it before NumPy loads. The person's own setting stands.
    """
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")


def collect_garbage_rarely() -> None:
    """Modules stay for good and events form no cycles, so looking often finds nothing."""
    gc.set_threshold(50_000)
