"""Memory limits, threads, forks, signals and terminals."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import representer as rp
from representer.machine import memory, threads
from representer.machine.progress import progress

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")
PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024"


def fit(seed=0):
    X = np.random.default_rng(seed).normal(size=(2500, 4))
    return rp.RKHS(rp.Matern()).fit(X, X[:, 0], 0.1, solver="cg").coef


def test_threads_at_once_get_the_same_answers_and_leave_blas_as_it_was():
    expected, before = [fit(seed) for seed in range(4)], threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(fit, range(4))), expected)
    assert threadpool_info() == before


def test_a_thread_limit_is_honoured_and_changes_no_answer():
    expected = fit()
    with threadpool_limits(1):
        assert np.array_equal(fit(), expected)
        with threads.claimed() as size:
            assert size == 1


@linux
def test_a_forked_child_can_fit(python):
    code = """
        import multiprocessing
        def fit(d):
            X = np.random.default_rng(0).normal(size=(2500, d))
            return rp.RKHS(rp.Matern()).fit(X, X[:, 0], 0.1).coef
        first = fit(3)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            again, new = pool.map(fit, [3, 7])
        print(np.array_equal(first, again), np.array_equal(new, fit(7)))
    """
    assert python(code) == "True True"


def test_the_tightest_control_group_counts(tmp_path):
    files = {
        "proc/self/cgroup": "3:cpu:/x\n2:memory:/old\n0::/outer/inner\n",
        "sys/fs/cgroup/outer/inner/memory.max": "max\n",
        "sys/fs/cgroup/outer/inner/memory.current": "10\n",
        "sys/fs/cgroup/outer/inner/memory.stat": "inactive_file 0\n",
        "sys/fs/cgroup/outer/memory.max": "1000\n",
        "sys/fs/cgroup/outer/memory.current": "700\n",
        "sys/fs/cgroup/outer/memory.stat": "anon 500\ninactive_file 200\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "90\n",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "30\n",
        "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 5\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.cgroup_room(tmp_path) == [65, 500]


@linux
def test_a_control_group_below_the_machines_memory_refuses_a_direct_solve(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_room", lambda root: [10**8])
    X, H = np.random.default_rng(0).normal(size=(6000, 2)), rp.RKHS(rp.Gaussian())
    with pytest.raises(MemoryError, match=r"needs 0\.156 GB, but 0\.1 GB is available"):
        H.fit(X, X[:, 0], 1.0, solver="cholesky")
    assert H.fit(X, X[:, 0], 1.0).report.converged


@linux
def test_120000_rows_and_500000_predictions_under_a_2_gb_cap(python):
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
        rng = np.random.default_rng(0)
        X, H = rng.uniform(size=(120_000, 2)), rp.RKHS(rp.Gaussian(0.5))
        f, Z = H.fit(X, np.sin(3 * X[:, 0]), 1.0), rng.uniform(size=(500_000, 2))
        small = H.function(X[:3000], f.coef[:3000])
        error = abs(f(Z[:100]) - np.sin(3 * Z[:100, 0])).max()
        print(f.report.converged, error < 0.05, len(small(Z)))
        try:
            H.fit(X, X[:, 0], 1.0, solver="cholesky")
        except MemoryError as error:
            print("needs 57.8 GB" in str(error), {PEAK} < 1.5e9)
    """
    assert python(code, OMP_NUM_THREADS="2").split() == ["True", "True", "500000", "True", "True"]


def test_a_direct_solve_of_24000_rows(python):
    if memory.available() < 4e9:
        pytest.skip("needs 4 GB")
    code = """
        X = np.random.default_rng(0).normal(size=(24_000, 3))
        f = rp.RKHS(rp.Laplace()).fit(X, X[:, 0], 0.5, solver=rp.Cholesky())
        row = np.exp(-np.linalg.norm(X - X[-1], axis=1))
        print(f.report.solver, abs(row @ f.coef + 0.5 * f.coef[-1] - X[-1, 0]) < 1e-10)
    """
    assert python(code) == "cholesky True"


def test_a_bar_is_never_drawn_on_the_thread_that_ctrl_c_interrupts(monkeypatch):
    drawn = []

    def display(bar, *_, **__):
        drawn.append((threading.current_thread(), bar.n))

    monkeypatch.setattr("tqdm.tqdm.display", display)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    monkeypatch.setattr("representer.machine.progress.PATIENCE", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("Fitting", 10**6) as advance:
        while not any(done == 0.5 for _, done in drawn):
            advance(0.5)
    assert threading.main_thread() not in dict(drawn)


@linux
@pytest.mark.parametrize(
    ("solver", "rows", "label"), [("cg", 30_000, b"Conjugate"), ("cholesky", 18_000, b"Cholesky")]
)
def test_a_long_fit_shows_progress_and_stops_on_ctrl_c(solver, rows, label):
    code = f"""if True:
        import signal, numpy as np, representer as rp
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, H = np.random.default_rng(0).normal(size=({rows}, 8)), rp.RKHS(rp.Gaussian(1.5))
        try:
            H.fit(X, np.sin(9 * X[:, 0]), 1e-3, solver="{solver}")
        except KeyboardInterrupt:
            print("stopped", H.fit(X[:3000], X[:3000, 0], 1.0).report.converged)
    """
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=theirs
    ) as child:
        os.close(theirs)
        shown = b""
        while label not in shown:
            shown += os.read(ours, 1000)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=60)[0].split() == [b"stopped", b"True"]
        finally:
            child.kill()
    os.close(ours)
