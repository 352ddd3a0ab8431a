"""Where trials run: in this process, in spawned workers, or on a Dask cluster."""

import signal
import time
import warnings
from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from importlib.util import find_spec
from typing import Literal

from s2cfcm.experiments.trials import Trial, TrialResult
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels.compiler import one_blas_thread, thread_count
from s2cfcm_common.warming import warm

_SECONDS_TO_JUDGE = 0.5
_SECONDS_WORTH_WORKERS = 8.0  # several times what they take to start
_SECONDS_TO_CONNECT = 10


def run_trials(
    trials: Sequence[Trial], workers: int | Literal["auto"], scheduler: str | None
) -> Generator[TrialResult, None, None]:
    """Yield results as they come. No number but `seconds` depends on where a trial ran."""
    if scheduler:
        yield from _on_dask(trials, scheduler)
        return
    count = thread_count() if workers == "auto" else workers
    openers = {_kernels_used(trial): trial for trial in reversed(trials)} if count > 1 else {}
    opened = {trial.key for trial in openers.values()}
    waiting = deque(trial for trial in trials if trial.key not in opened)
    with one_blas_thread():  # as in workers: BLAS sums depend on its threads
        # One trial of each kind runs here first, so that workers find its kernels compiled.
        yield from (trial.run() for trial in reversed(openers.values()))
        began = time.perf_counter()
        done = 0
        while waiting:
            spent = time.perf_counter() - began
            slow = spent > _SECONDS_TO_JUDGE and done and spent / done * len(waiting) > _SECONDS_WORTH_WORKERS
            if min(count, len(waiting)) > 1 and (slow or workers != "auto"):
                break
            yield waiting.popleft().run()
            done += 1
    if waiting:
        yield from _in_workers(waiting, min(count, len(waiting)))


def _kernels_used(trial: Trial) -> Hashable:
    study = trial.study
    split = study.split
    gaps = split and any(fault.missing for fault in split.faults)
    data = split and (split.data, bool(split.labelled), gaps)
    return trial.key.method, study.method, study.layout, study.precision, study.init, study.clusters == "auto", data


def _in_workers(trials: Iterable[Trial], count: int) -> Iterator[TrialResult]:
    from joblib import parallel_config

    # loky spawns, and does not import the caller's script again, so that needs no `__main__` guard.
    # Ctrl-C is left to this process, which ends the workers.
    ignoring_interrupts = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    try:
        with parallel_config("loky", n_jobs=count, inner_max_num_threads=1, **ignoring_interrupts):
            yield from _dispatched(trials)
    except BrokenExecutor:
        raise RunError(
            "A worker process died, perhaps for lack of memory. Finished trials are kept: "
            "run again with --resume, and --set workers=1."
        ) from None


def _on_dask(trials: Sequence[Trial], scheduler: str) -> Iterator[TrialResult]:
    if not find_spec("distributed"):
        raise InputError("scheduler: needs Dask, which is not installed. Install s2cfcm[dask], or remove the key.")
    from distributed import Client
    from joblib import parallel_config

    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler: cannot reach {scheduler!r}: {error}. Check the address.") from None
    except TypeError:
        raise InputError(
            f"scheduler: no certificates for {scheduler!r}. Set distributed.comm.tls in Dask's configuration."
        ) from None
    with client, parallel_config("dask", n_jobs=-1, client=client):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError:
            raise RunError(
                f"scheduler: {scheduler!r} has no workers. Start some with `dask worker`, and run again with --resume."
            ) from None
        # One worker on each host fills that host's cache of kernels.
        firsts = list({address.rpartition(":")[0]: address for address in client.nthreads()}.values())
        for precision in {trial.study.precision for trial in trials}:
            client.run(warm, precision, workers=firsts)
        yield from _dispatched(trials)


def _dispatched(trials: Iterable[Trial]) -> Iterator[TrialResult]:
    from joblib import Parallel, delayed

    # A batch reports only when all of it is done, and an interruption would lose its finished trials.
    parallel = Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)
    results = parallel(delayed(Trial.run)(trial) for trial in trials)
    try:
        for result in results:  # noqa: UP028 (`yield from` would close it, with a warning)
            yield result
    except GeneratorExit:
        with warnings.catch_warnings(action="ignore"):  # joblib warns that tasks are cancelled, as is meant
            results.close()
        raise
