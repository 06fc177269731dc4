import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import gaussian
from scipy.sparse import eye_array
from scipy.sparse.linalg import aslinearoperator, cg, eigsh, lsqr
from scipy.spatial.distance import cdist

import representer as rp
from representer.engines.cpu import native
from representer.engines.cpu.plan import Plan

ENGINES = ["numpy", "cpu"]
PRODUCT = "rp.Gram(rp.Gaussian({}), np.arange(3000.0) / 3000) @ np.ones(3000)"


def vectorised(function, x):
    """Apply a function to each number by vector instructions, as function(1 * x)."""
    kind = type("Probe", (rp.Kernel,), {"formula": lambda self, x, z: function(x * z)})
    gram = rp.Gram(kind(), np.ones(1, x.dtype), x, engine="cpu")
    assert gram.compiled
    return gram.block()[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions_match_numpy(dtype):
    info = np.finfo(dtype)
    cases = [
        (np.exp2, np.linspace(2 - info.maxexp // 2, info.maxexp - 0.01, 9999), 0),
        (np.log2, np.geomspace(info.tiny, info.max / 2, 9999), 0),
        (np.log2, np.linspace(0.5, 2, 9999), 0),
        (np.log1p, np.geomspace(1e-30, 1e30, 9999), 0),
        (np.sin, np.linspace(-10, 10, 9999), 20),
        (np.cos, np.linspace(-10, 10, 9999), 20),
        (np.tanh, np.linspace(-900, 900, 99999), 4),
        (lambda x: x**0.3, np.linspace(0, 9, 999), 0),
        (lambda x: x**65, np.linspace(-1.01, 1.01, 999), 16),
    ]
    for function, x, absolute in cases:
        x = x.astype(dtype)
        expected = function(x.astype(float))
        assert_allclose(
            vectorised(function, x), expected, rtol=8 * info.eps, atol=absolute * info.eps
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_overflow_underflow_and_nan(dtype):
    x = np.array([-1e30, -2000, 0, 2000, 1e30], dtype)
    assert vectorised(np.exp, x).tolist() == [0, 0, 1, np.inf, np.inf]
    assert vectorised(lambda x: np.exp(-x * x), x).tolist() == [0, 0, 1, 0, 0]
    assert np.isnan(vectorised(lambda x: np.exp(np.sqrt(x)), x)).tolist() == [
        True,
        True,
        False,
        False,
        False,
    ]
    expected = [np.nan, np.nan, -np.inf, np.inf, np.inf]
    assert_allclose(vectorised(lambda x: np.log(x * np.exp(abs(x))), x), expected)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("d", [1, 6, 200])
@pytest.mark.parametrize("n", [1, 17, 64, 513, 1100])
def test_products_match_the_stored_matrix(engine, d, n, rng):
    X, Z = rng.normal(size=(n, d)) / d**0.5, rng.normal(size=(n // 2 + 3, d)) / d**0.5
    for other in (None, Z):
        gram = rp.Gram(rp.Laplace(), X, other, engine=engine)
        K = np.exp(-cdist(X, X if other is None else other))
        for shape in [(), (3,), (40,)]:
            V = rng.normal(size=(K.shape[1], *shape))
            assert_allclose(gram @ V, K @ V, atol=1e-11)
        assert_allclose(gram.T @ X, K.T @ X, atol=1e-11)
        rows, columns = rng.integers(n, size=9), rng.integers(K.shape[1], size=21)
        assert_allclose(gram.block(rows, columns), K[np.ix_(rows, columns)], atol=1e-13)
        assert_allclose(gram.block(slice(None, None, -2), slice(1, None)), K[::-2, 1:], atol=1e-13)


@pytest.mark.parametrize("size", [0, 3e6, 1e9])
@pytest.mark.parametrize("d", [70, 200])
def test_stored_strips_change_nothing(size, d, rng):
    X = rng.normal(size=(1501, d)) / d**0.5
    gram, K = rp.Gram(rp.Laplace(), X), np.exp(-cdist(X, X))
    gram.keep(size)
    for V in (X[:, 0], X[:, :2], X):
        assert_allclose(gram @ V, K @ V, atol=1e-11)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("n", [63, 65, 511, 513, 600, 1023, 1025])
def test_float32_points_far_from_the_origin(engine, n, rng):
    X = rng.uniform(1000, 1001, size=(n, 2)).astype(np.float32)
    K = rp.Gram(rp.Gaussian(0.3), X, engine=engine).block()
    assert K.dtype == np.float32
    assert_allclose(K, K.T, atol=1e-7)
    assert_allclose(K, gaussian(X, X, 0.3), atol=1e-6)
    assert np.linalg.eigvalsh(K.astype(float))[0] > -2e-5


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("d", [3, 20, 200])
@pytest.mark.parametrize("far", [0, 5, 1e9])
def test_points_that_nearly_coincide(engine, d, far, rng):
    X = 50 + 1e-8 * rng.normal(size=(70, d))
    X[:20] += far
    r = cdist(X, X)
    profiles = {0.5: 1, 1.5: 1 + 3**0.5 * r, 2.5: 1 + 5**0.5 * r + 5 * r * r / 3}
    for nu, polynomial in profiles.items():
        expected = polynomial * np.exp(-((2 * nu) ** 0.5) * r)
        assert_allclose(rp.Gram(rp.Matern(nu), X, engine=engine).block(), expected, atol=1e-13)


def test_scipys_solvers_take_a_gram(rng):
    X, y = rng.normal(size=(500, 2)), rng.normal(size=500)
    gram, K = pickle.loads(pickle.dumps(rp.Gram(rp.Gaussian(), X))), gaussian(X, X)
    shifted, expected = gram + aslinearoperator(eye_array(500)), np.linalg.solve(K + np.eye(500), y)
    assert_allclose(cg(shifted, y, rtol=1e-11)[0], expected, atol=1e-8)
    assert_allclose(lsqr(shifted, y, atol=1e-13, btol=1e-13)[0], expected, atol=1e-7)
    assert_allclose(eigsh(gram, 3)[0], np.linalg.eigvalsh(K)[-3:])


def test_no_points():
    assert rp.Gaussian()(np.empty((0, 2)), np.ones((3, 2))).shape == (0, 3)
    assert (rp.Gram(rp.Gaussian(), [1.0], [], engine="cpu") @ np.empty(0)).tolist() == [0]


@pytest.mark.parametrize("register", [16, 32, 64])
def test_every_register_width_gives_the_same_product(register, monkeypatch, rng):
    monkeypatch.setattr(native, "register_bytes", lambda: register)
    for d, dtype, error in [(3, np.float64, 1e-11), (8, np.float32, 1e-3), (200, np.float32, 1e-3)]:
        X, v = (rng.normal(size=(777, d)) / d**0.5).astype(dtype), rng.normal(size=777)
        assert_allclose(rp.Gram(rp.Gaussian(), X) @ v, gaussian(X, X) @ v, atol=error)


@pytest.mark.skipif("x86" not in native.host()[0], reason="needs the x86 code generator")
def test_a_host_with_avx512_gets_512_bit_instructions():
    program = rp.Gram(rp.Gaussian(), np.eye(8)).representers[0].sections().formula.program
    plan = Plan.of(program, 4)._replace(lanes=32, targets=1, mirror=True)
    target = native.machine(native.host()[0], "skylake-avx512", "")
    lines = target.emit_assembly(native.optimised(plan, target)).splitlines()
    fused = [line for line in lines if "vfmadd" in line or "vfnmadd" in line]
    assert sum("zmm" in line for line in fused) > 0.9 * len(fused) > 50


@pytest.mark.parametrize("d", [3, 200])
def test_tables_that_are_held_once_give_the_same_entries(d, monkeypatch, rng):
    monkeypatch.setattr("representer.engines.cpu.LARGE", 0)
    X, v = rng.normal(size=(500, d)) / d**0.5, rng.normal(size=500)
    gram, K = rp.Gram(rp.Gaussian(), X), gaussian(X, X)
    for size in (0, 4e5, 1e9):
        gram.keep(size)
        assert_allclose(gram @ v, K @ v, atol=1e-10)
        assert_allclose(gram.block(), K, atol=1e-12)
    assert_allclose(gram.diagonal(), 1)


def test_small_jobs_load_no_compiler(python):
    code = """
        print(sorted({"llvmlite", "sklearn", "scipy"} & set(sys.modules)))
        rp.RKHS(rp.Matern()).fit(np.arange(100), np.ones(100), ridge=0.1)([1.5])
        print(sorted({"llvmlite", "sklearn"} & set(sys.modules)))
    """
    assert python(code).split() == ["[]", "[]"]


def test_a_second_process_compiles_nothing_even_with_new_hyperparameters(python, tmp_path):
    python(PRODUCT.format(1.0), REPRESENTER_CACHE=str(tmp_path))
    forbid = "import representer.engines.cpu.native as native; native.optimised = None\n"
    value = python(f"{forbid}print(({PRODUCT.format(0.37)})[0])", REPRESENTER_CACHE=str(tmp_path))
    assert float(value) == pytest.approx(gaussian([0], np.arange(3000) / 3000, 0.37).sum())


def test_processes_that_compile_at_once_agree_and_leave_one_whole_file(python, tmp_path):
    (cache := tmp_path / "cache").mkdir(0o700)
    code = f"""
        import os, time, tempfile, representer.engines.cpu.native as native
        write = native._write
        def together(*arguments):  # none writes until all have compiled
            tempfile.mkstemp(dir={str(tmp_path)!r})
            while len(os.listdir({str(tmp_path)!r})) < 4:
                time.sleep(0.001)
            write(*arguments)
        native._write = together
        print(({PRODUCT.format(1.0)})[0])
    """
    with ThreadPoolExecutor(3) as pool:
        (value,) = set(pool.map(lambda _: python(code, REPRESENTER_CACHE=str(cache)), range(3)))
    assert float(value) == pytest.approx(gaussian([0], np.arange(3000) / 3000).sum())
    (entry,) = cache.iterdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPRESENTER_CACHE", str(cache))
        assert native._read(entry.name)


def test_a_damaged_unwritable_or_shared_cache_is_bypassed(python, tmp_path):
    def product(cache):
        return python(f"print(({PRODUCT.format(1.0)})[0])", REPRESENTER_CACHE=str(cache))

    expected = product(tmp_path)
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-200] + bytes(200))
    assert product(tmp_path) == expected
    assert entry.read_bytes() == whole
    assert product(entry / "below a file") == expected
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o777)
    assert product(shared) == expected
    assert not list(shared.iterdir())


@pytest.mark.parametrize("columns", [64, 70])
@pytest.mark.parametrize("targets", [1, 130])
def test_wide_points_with_whole_or_broken_vectors_of_columns(columns, targets, rng):
    X, V = rng.normal(size=(1501, 200)) / 14, rng.normal(size=(columns, targets))
    expected = gaussian(X, X[:columns])
    gram = rp.Gram(rp.Gaussian(), X, X[:columns], engine="cpu")
    assert_allclose(gram.block(), expected, atol=1e-14)
    assert_allclose(gram @ V, expected @ V, atol=1e-12)
