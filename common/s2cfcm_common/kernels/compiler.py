"""How every kernel is compiled, and how its work is spread over cores."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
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
def _native_pools() -> Any:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep results independent of the number of cores, and BLAS's idle threads off the kernels' cores."""
    return cast(AbstractContextManager[object], _native_pools().limit(limits=1, user_api="blas"))
