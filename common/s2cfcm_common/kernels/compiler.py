"""How every kernel is compiled, and how its work is spread over cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

from s2cfcm_common.kernels.cache import keep

Function = TypeVar("Function", bound=Callable[..., Any])
Part = TypeVar("Part")
Result = TypeVar("Result")

# No fastmath: kernels rely on NaN, and on sums being taken in the order written.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk."""
    compiled = step(function)
    keep(compiled)
    return compiled


def step(function: Function) -> Function:
    """Compile a part of a kernel. Keep it in this package: the cache watches no other."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def lean(function: Function) -> Function:
    """A step that allocates nothing. It need not count references to arrays, which costs a tenth of a pass."""
    return cast(Function, numba.njit(_nrt=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A lean step that is too short to be worth a call."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


def thread_count() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(1, int(wanted))) if wanted.isdigit() else cores


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="s2cfcm-kernel")


def in_parallel(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Do the parts on all cores. Results keep their order, so their sum never depends on threads."""
    if len(parts) < 2 or (threads := thread_count()) == 1:
        return [work(part) for part in parts]
    # Both are emptied, because a cancelled call stays in the pool's queue and would keep their arrays alive.
    waiting, results = deque((place, partial(work, part)) for place, part in enumerate(parts)), dict[int, Result]()

    def take_parts() -> None:
        try:
            while True:
                try:
                    place, do = waiting.popleft()
                except IndexError:
                    return
                results[place] = do()
        finally:
            waiting.clear()  # after a failure, so that the others stop too

    # This thread works as well, because waking another can take longer than a part.
    others = [_pool(os.getpid(), threads - 1).submit(take_parts) for _ in range(min(threads, len(parts)) - 1)]
    try:
        take_parts()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results.pop(place) for place in range(len(parts))]


@cache
def _blas(per_thread: bool) -> Any:
    """The BLAS libraries whose limit is each thread's own, or those whose limit is the whole process's."""
    import_module("scipy.linalg")  # it has a BLAS of its own, which numba would load too late to be limited
    found = ThreadpoolController().select(user_api="blas")
    return found.select(filepath=[own["filepath"] for own in found.info() if _is_per_thread(own) == per_thread])


def _is_per_thread(library: dict[str, Any]) -> bool:
    kind = library["internal_api"]
    return bool(kind == "mkl" or (kind == "openblas" and library["threading_layer"] == "openmp"))


class _SharedLimit:
    """The process's limit on BLAS: the first thread in sets it, and the last one out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: list[int] = []  # threads, once for each time that they have entered
        self._original: Any = None
        os.register_at_fork(
            before=self._lock.acquire, after_in_parent=self._lock.release, after_in_child=self._forget_other_threads
        )

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._original = _blas(per_thread=False).limit(limits=1)
                self._give_up_control()
            self._holders.append(threading.get_ident())

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._holders.remove(threading.get_ident())
            self._restore_if_free()

    def _forget_other_threads(self) -> None:
        """They do not exist in a forked child, and so would never leave."""
        self._lock.release()
        self._holders = [thread for thread in self._holders if thread == threading.get_ident()]
        self._restore_if_free()

    def _restore_if_free(self) -> None:
        if self._original is not None and not self._holders:
            self._original.restore_original_limits()
            self._original = None
            self._give_up_control()

    def _give_up_control(self) -> None:
        """threadpoolctl ignores other threads until the one that set a limit has left a `with` block."""
        with _blas(per_thread=False).limit(limits=None):
            pass


_SHARED_LIMIT = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep results independent of the number of cores, and BLAS's idle threads off the kernels' cores."""
    with _SHARED_LIMIT, _blas(per_thread=True).limit(limits=1):
        yield
