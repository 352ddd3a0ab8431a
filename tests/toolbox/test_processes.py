"""Estimators beside the caller's own threads and forked workers."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from s2cfcm_common.kernels.compiler import one_blas_thread

PATIENCE = 600  # a first run compiles the kernels

FORKING = """
import multiprocessing, sys
import numpy as np, pandas as pd, polars as pl
from s2cfcm import S2CFCM, DiscriminantClassifier, InputError, SemiSupervisedFCM
from s2cfcm_common.kernels.compiler import in_parallel

truth = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 3)) + 9 * truth[:, None]
frame = pd.DataFrame(X, columns=["a", "b", "c"])
frame = frame.assign(word=np.array(["a", "b"])[truth], grade=pd.Categorical(truth / 2))
frame.loc[3, "word"] = None
y = np.where(np.arange(60) < 30, truth, np.nan)

def work():
    SemiSupervisedFCM().fit(frame, y).save(sys.argv[1])
    loaded = SemiSupervisedFCM.load(sys.argv[1])
    try:
        loaded.predict(frame.drop(columns="word"))
    except InputError as error:
        refusal = str(error)
    answers = [
        SemiSupervisedFCM().fit(X, y).predict(X),
        loaded.predict(frame),
        S2CFCM().fit([frame[:40], frame[10:]], [y[:40], None]).predict(frame),
        S2CFCM("columns").fit([X[:, :1], X[:, 1:]], [y, None]).labels_[0],
        DiscriminantClassifier().fit(frame, y).predict(frame),
        in_parallel(int, list(truth)),
    ]
    assert all(np.array_equal(answer, truth) for answer in answers), answers
    return refusal

pl.DataFrame({"a": [1, 2]}).group_by("a").len()  # as a caller's own use of Polars would start its threads
expected = work()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(work).get(90) == expected
"""


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_estimators_work_in_a_pool_forked_after_a_fit(tmp_path):
    command = [sys.executable, "-c", FORKING, tmp_path / "model.npz"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert ended.returncode == 0, ended.stderr


def test_overlapping_fits_give_blas_its_threads_back():
    entered, may_leave = threading.Event(), threading.Event()

    def later_fit():
        with one_blas_thread():
            entered.set()
            may_leave.wait(PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        before = blas_threads()
        with one_blas_thread():
            later = pool.submit(later_fit)
            entered.wait(PATIENCE)
        meanwhile = blas_threads()
        may_leave.set()
        later.result()
        assert (meanwhile, blas_threads()) == ({1}, before)
