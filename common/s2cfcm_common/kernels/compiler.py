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
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from s2cfcm_common.kernels.cache import cache_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])
Part = TypeVar("Part")
Result = TypeVar("Result")

# No fastmath: kernels rely on NaN, and on sums being taken in the order written.
# No wrapper for C callers: it would be a second copy of each function to compile.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, and keep the machine code on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    cache_on_disk(compiled)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile as a part of the kernels that call it. Keep it in this package: the cache watches no other."""
    return _compile_step(function, allocates=True, inline=False)


def lean(function: Function) -> Function:
    """A step that allocates nothing. It need not count references to arrays, which costs a tenth of a pass."""
    return _compile_step(function, allocates=False, inline=False)


def inlined(function: Function) -> Function:
    """A lean step that is too short to be worth a call."""
    return _compile_step(function, allocates=False, inline=True)


def _compile_step(function: Function, allocates: bool, inline: bool) -> Function:
    # Unlike `njit`, this builds no wrapper for Python, which takes longer to compile than most steps.
    return cast(Function, register_jitable(_nrt=allocates, forceinline=inline, **_OPTIONS)(function))


def thread_count() -> int:
    """Return the number of cores that this process may use, or OMP_NUM_THREADS if that is less."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(_core_count(), max(1, int(wanted))) if wanted.isdigit() else _core_count()


@cache
def _core_count() -> int:
    """Return the number of cores within this process's affinity and its container's quota."""
    from joblib import cpu_count  # a small table is never split among threads, and so never waits for this import

    return int(cpu_count())


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="s2cfcm-kernel")


def in_parallel(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Do the parts on all cores. Results keep their order, so their sum never depends on threads."""
    if len(parts) < 2 or (threads := thread_count()) == 1:
        return [work(part) for part in parts]
    # Both are emptied, because a cancelled call stays in the pool's queue and would keep their arrays alive.
    waiting = deque((place, partial(work, part)) for place, part in enumerate(parts))
    results: dict[int, Result] = {}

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
    """Return the BLAS libraries whose limit is each thread's own, or those whose limit is the whole process's."""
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
        self._holders = 0
        self._original: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._original = _blas(per_thread=False).limit(limits=1)
                self._give_up_control()
            self._holders += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._original.restore_original_limits()
                self._give_up_control()

    def _give_up_control(self) -> None:
        """threadpoolctl ignores other threads until the one that set a limit has left a `with` block."""
        with _blas(per_thread=False).limit(limits=None):
            pass


# Keyed by process because a forked child inherits the lock and the count, but not the threads that hold them.
_shared_limits: dict[int, _SharedLimit] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep results independent of the number of cores, and BLAS's idle threads off the kernels' cores."""
    shared_limit = _shared_limits.setdefault(os.getpid(), _SharedLimit())
    with shared_limit, _blas(per_thread=True).limit(limits=1):
        yield
