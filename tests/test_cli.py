"""The command line, from a file to predictions and a report."""

import csv
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from extras import needs
from numpy.testing import assert_allclose

import representer as rp
from representer.cli import main, trials
from representer.cli.demo import houses
from representer.tables import files, writing

SALES = pd.DataFrame(houses(420)).replace({"district": {"Heath": "Héath"}})
SALES["sold"] = SALES["sold"].astype(str)
OLD, NEW = SALES[:120], SALES[120:]
FIXED = ["--kernel", "matern", "--ridge", "0.01"]


def run(*arguments, code=0, input=None):
    done = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def fit(frame, *options, target="price", model="m.rkhs"):
    arguments = ("fit", "-", "-t", target, "-o", model, "--json", *options)
    return json.loads(run(*arguments, input=frame.to_csv(index=False)).stdout)


def predict(model, frame, *options):
    done = run("predict", model, "-", *options, input=frame.to_csv(index=False))
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "houses.rkhs"
    return path, fit(OLD, model=path)


@pytest.fixture
def model(tuned):
    return tuned[0]


def test_fit_says_what_it_did_and_its_error_is_near_that_on_new_rows(tuned):
    path, said = tuned
    kinds = ["aside", "date", "category", "number", "number", "number", "boolean"]
    assert [column["kind"] for column in said["columns"]] == kinds
    assert (said["task"], said["rows"]) == ("regression", {"read": 120, "fitted": 120})
    assert len(rp.load(path).function_.coef) == 120
    assert 0 < said["error_bound"] < 1e-3 * OLD.price.std()

    new, held = predict(path, NEW), said["held_out"]
    error = np.sqrt(np.mean((new.prediction - new.price) ** 2))
    assert error < 0.3 * new.price.std()
    assert 0.5 < held["model"]["rmse"] / error < 2
    assert 0.6 < held["baseline"]["rmse"] / new.price.std() < 1.5
    assert 0.88 < new.price.between(new.lower, new.upper).mean() <= 1
    half = predict(path, NEW, "--coverage", 0.5)
    assert 0.35 < half.price.between(half.lower, half.upper).mean() < 0.65


def test_the_error_on_pure_noise_is_not_flattered_by_tuning_or_copies(rng):
    noise = pd.DataFrame(rng.normal(size=(100, 16)), columns=[*"abcdefghijklmno", "price"])
    held = fit(pd.concat([noise] * 3))["held_out"]
    assert held["model"]["rmse"] > 0.9 * held["baseline"]["rmse"]


def test_a_table_of_few_kinds_of_row_is_tried_on_a_fair_share_of_each(rng):
    shop = rng.integers(4, size=900)
    sold = rng.random(900) < np.array([0.1, 0.2, 0.8, 0.9])[shop]
    held = fit(pd.DataFrame({"shop": np.array([*"abcd"])[shop], "price": sold}))["held_out"]
    assert held["rows"] == pytest.approx(180, abs=40)
    assert held["model"]["accuracy"] == pytest.approx(0.85, abs=0.08)


def test_a_large_table_is_tried_on_the_rows_that_its_fit_held_out(rng):
    x = rng.uniform(-2, 2, trials.EXACT_ROWS + 1000)
    frame = pd.DataFrame({"x": x, "price": np.sin(x) + 0.1 * rng.normal(size=len(x))})
    held = fit(frame, "--kernel", "gaussian", "--ridge", 0.1)["held_out"]
    assert held["method"] == "held out while tuning"
    assert_allclose([held["model"]["rmse"], held["coverage_95"]], [0.1, 0.95], atol=0.015)


def test_python_and_the_command_line_fit_the_same_model(model):
    with pytest.warns(UserWarning, match="'listing' is set aside"):
        ours = rp.KernelRegressor().fit(OLD.drop(columns="price"), OLD.price)
    expected, columns = predict(model, NEW).prediction, NEW.drop(columns="price")
    assert_allclose(ours.predict(columns), expected, rtol=1e-9)
    assert_allclose(rp.load(model).predict(columns), expected, rtol=1e-12)


def dated(form):
    return lambda frame: frame.assign(sold=pd.to_datetime(frame.sold).dt.strftime(form))


def as_csv(change=lambda frame: frame, top="", encoding="utf-8", **options):
    return lambda frame: (top + change(frame).to_csv(index=False, **options)).encode(encoding)


VARIANTS = {
    "german": as_csv(dated("%d.%m.%Y"), "", "cp1252", sep=";", decimal=",", lineterminator="\r\n"),
    "excel text": as_csv(dated("%m/%d/%Y"), "", "utf-16", sep="\t"),
    "title": as_csv(dated("%d %b %Y"), "Sales in the county\n\n", "utf-8-sig"),
    "capitals": as_csv(lambda f: f.rename(columns=lambda n: f" {n.upper().replace('_', ' ')}")),
    "cells": as_csv(lambda f: f.assign(district=f.district.str.upper(), garden=f.garden == "yes")),
    "parquet": lambda f: f.astype({"sold": "M8[s]", "district": "category"}).to_parquet(
        index=False
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_of_a_file_gives_the_same_predictions_on_either_side(name):
    fit(OLD, *FIXED, model="clean.rkhs")
    expected = predict("clean.rkhs", NEW).prediction
    Path("old[1].data").write_bytes(VARIANTS[name](OLD))
    run("fit", "old[1].data", "-t", "price", "-o", "m.rkhs", *FIXED)
    assert_allclose(predict("m.rkhs", NEW).prediction, expected, rtol=1e-9)
    run("predict", "clean.rkhs", "-o", "out.parquet", input=VARIANTS[name](NEW))
    assert_allclose(pd.read_parquet("out.parquet").prediction, expected, rtol=1e-9)


def test_predict_keeps_rows_and_cells_in_any_order_of_columns_and_batches(model, monkeypatch):
    expected = predict(model, NEW[:40]).prediction
    monkeypatch.setattr(files, "BATCH_CELLS", 70)
    extra = ["007", " 1.50 ", "=1+1", "-2", 'a,"b"\nc', "NA", "@x", "a\rb"] * 5
    frame = NEW[:40].iloc[:, -2::-1].assign(**{"=note": extra, "prediction": "old"})
    given = frame.to_csv(index=False, lineterminator="\r\n") + ",,,,,,,,\r\n"
    done = run("predict", model, "-o", "out.csv", input=given)
    with open("out.csv", encoding="utf-8", newline="") as file:
        header, *rows, empty = csv.reader(file)
    assert header[7:] == ["'=note", "prediction", "prediction_2", "lower", "upper"]
    for row, own in zip(rows, frame.astype(str).to_numpy().tolist(), strict=True):
        assert row[:9] == ["'" * cell.startswith(("=", "@")) + cell for cell in own]
    assert_allclose([float(row[9]) for row in rows], expected, rtol=1e-9)
    assert empty == [""] * 12
    assert "1 empty row" in done.stderr


@pytest.mark.parametrize("blanks", [0, 2])
def test_a_row_of_totals_is_kept_but_not_predicted(model, blanks):
    text = NEW.to_csv(index=False)
    blank = "," * (NEW.shape[1] - 1) + "\n"
    done = run("predict", model, input=text + "Total" + blank + blank * blanks)
    found = pd.read_csv(io.StringIO(done.stdout))
    assert_allclose(found.prediction[: len(NEW)], predict(model, NEW).prediction)
    assert found.iloc[len(NEW), 0] == "Total"
    assert found.prediction[len(NEW) :].isna().all()
    assert "row of totals" in done.stderr


def test_decimal_commas_are_answered_in_kind(model):
    done = run("predict", model, input=VARIANTS["german"](NEW))
    found = pd.read_csv(io.StringIO(done.stdout), sep=";", decimal=",")
    assert_allclose(found.prediction, predict(model, NEW).prediction)


def test_unseen_categories_and_new_gaps_work_and_are_counted(model):
    frame = NEW[:6].assign(district=["Moon", "Mars", *["Mills"] * 4], area=[90] * 5 + [None])
    done = run("predict", model, "-o", "out.csv", "--json", input=frame.to_csv(index=False))
    said = json.loads(done.stdout)
    assert (said["unseen"], said["missing"]) == ({"district": 2}, {"area": 1})
    assert "'district': 2 cells" in done.stderr
    assert pd.read_csv("out.csv").prediction.between(OLD.price.min(), OLD.price.max()).all()


def test_classes_get_probabilities_that_agree_with_the_prediction():
    def graded(frame):
        grades = pd.cut(frame.price, [0, 3.2e5, 4.5e5, np.inf], labels=["low", "=mid", "Top"])
        return frame.assign(price=grades.astype(str))

    said = fit(graded(OLD))
    assert said["classes"] == ["=mid", "Top", "low"]
    assert said["held_out"]["model"]["accuracy"] > said["held_out"]["baseline"]["accuracy"] + 0.2
    new = predict("m.rkhs", graded(NEW))
    chances = new[[f"probability_{label}" for label in said["classes"]]].to_numpy()
    assert_allclose(chances.sum(axis=1), 1)
    assert (np.array(["'=mid", "Top", "low"])[chances.argmax(axis=1)] == new.prediction).all()
    assert (new.prediction == new.price).mean() > 0.75
    assert "Confusion matrix" in run("report", "m.rkhs", "-o", "-").stdout


def test_a_fixed_kernel_ridge_and_weights_give_the_textbook_answer(rng):
    X, w = rng.normal(size=(30, 2)) * [1, 100], rng.uniform(1, 3, 30)
    y = np.sin(X[:, 0])
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "w": w, "junk, really": y, "price": y})
    kernel = "2 * Gaussian(lengthscale=[1, 3]) + Linear().on([1])"
    fit(frame, "--kernel", kernel, "--ridge", 0.5, "--weights", "w", "--drop", "junk, really")
    U = (X - X.mean(axis=0)) / X.std(axis=0)
    gaps = (U[:, None] - U) / [1, 3]
    K = 2 * np.exp(-(gaps**2).sum(axis=2) / 2) + np.outer(U[:, 1], U[:, 1])
    system = np.block([[K + np.diag(0.5 / w), np.ones((30, 1))], [np.ones(30), 0]])
    *coef, intercept = np.linalg.solve(system, [*y, 0])
    assert_allclose(
        predict("m.rkhs", frame[["b", "a"]]).prediction, K @ coef + intercept, atol=1e-9
    )


def test_a_quantile_loss_puts_that_share_of_rows_below_the_prediction():
    said = fit(NEW, "--loss", "pinball(0.9)", "--kernel", "linear", "--ridge", 1e-5)
    assert "pinball_loss" in said["held_out"]["model"]
    new = predict("m.rkhs", NEW)
    assert 0.85 < (new.price <= new.prediction).mean() < 0.95


def test_a_loss_that_is_only_named_gets_the_width_of_the_noise():
    for loss, width in [("huber", 20_000), ("Huber(1.0)", 1)]:
        fit(OLD, "--loss", loss, "--kernel", "matern")
        assert 1 / 3 < rp.load("m.rkhs").loss_.threshold / width < 3


def test_a_seed_fixes_the_file_and_no_model_is_replaced_unasked():
    OLD.to_csv("old.csv", index=False)
    for seed in (1, 1, 2):
        text = run("fit", "old.csv", "-t", "price", "--seed", seed, *FIXED).stdout
    first, second, third = (Path(f"old{n}.rkhs").read_bytes() for n in ("", "-2", "-3"))
    assert first == second != third
    assert re.search(r"listing +set aside.*RMSE .* for the mean.*Error bound", text, re.DOTALL)


def test_a_file_without_a_header_is_used_by_position():
    OLD.iloc[:, ::-1].to_csv("old.csv", index=False, header=False)
    assert "no header" in run("fit", "old.csv", "-t", "price", code=3).stderr
    run("fit", "old.csv", "-t", "first", "-o", "bare.rkhs", *FIXED)
    fit(OLD, *FIXED)
    for columns in (NEW.iloc[:, ::-1], NEW.iloc[:, -2::-1]):
        done = run("predict", "bare.rkhs", input=columns.to_csv(index=False, header=False))
        found = pd.read_csv(io.StringIO(done.stdout)).prediction
        assert_allclose(found, predict("m.rkhs", NEW).prediction, rtol=1e-6)


@pytest.mark.parametrize("named", [True, False])
def test_a_model_from_python_works_too(named):
    X = OLD[["area", "km_to_station"]].astype(float)
    ridge = rp.KernelRidge(kernel="rbf", gamma=1e-3).fit(X if named else X.to_numpy(), OLD.price)
    rp.save(ridge, "m.rkhs")
    assert_allclose(predict("m.rkhs", X).prediction, ridge.function_(X.to_numpy()))
    assert "is missing" in run("predict", "m.rkhs", input="area,km_to_station\n1,\n", code=3).stderr
    table = X.assign(price=OLD.price).to_csv(index=False)
    assert "Residuals" in run("report", "m.rkhs", "-", "-t", "price", "-o", "-", input=table).stdout


TEXT = OLD.to_csv(index=False)
FIT, PREDICT = "fit in.csv -o out -t price ", "predict m.rkhs in.csv -o out "


@pytest.mark.parametrize(
    ("command", "text", "code", "message"),
    [
        ("fit no.csv -o out -t price", "", 1, "no.csv: No such file"),
        ("fit in.csv -o no/out -t price", TEXT, 1, "folder does not exist"),
        ("fit in.csv -o ./in.csv -t price", TEXT, 2, "would overwrite in.csv"),
        ("predict m.rkhs in.csv -o link", TEXT, 2, "would overwrite in.csv"),
        ("report m.rkhs -o m.rkhs", "", 2, "would overwrite m.rkhs"),
        (FIT, "", 3, "in.csv: the file is empty"),
        (FIT, "a,price\n", 3, "no rows"),
        (FIT, "a,price\n1,\n2,NA\n", 3, "no row has a value"),
        (FIT, "a,price\n1,5\n2,5\n", 3, "same value in every row"),
        (FIT, "a,price\n1,5\n1,6\n", 3, "no column is left"),
        (FIT, "a,a,price\n1,2,5\n2,1,6\n", 3, "both named 'a'"),
        (FIT, "a;price\n1.234;5\n2.345;6\n", 3, "--decimal"),
        (FIT, TEXT + "1,2\n", 3, "line 122 has 2 fields"),
        (FIT + "-t prize", TEXT, 3, "did you mean 'price'?"),
        (FIT + "-t sold", TEXT, 3, "holds dates"),
        (FIT + "-t listing", TEXT, 3, "too many for classes"),
        (FIT + "-t district --task regression", TEXT, 3, "line 2, column 'district'"),
        (FIT + "--weights built", TEXT, 3, "is not a weight"),
        (FIT + "--ridge nan", TEXT, 2, "from 0 up"),
        (FIT + "--drop price", TEXT, 2, "cannot be both"),
        (FIT + "--loss hinge --task regression", TEXT, 2, "is for classification"),
        (FIT + "--loss pinball(2)", TEXT, 2, "quantile"),
        (FIT + "--kernel print(1)", TEXT, 2, "'print' is not one of"),
        (FIT + "--kernel linear" + "+linear" * 50, TEXT, 2, "nested more than 32"),
        (PREDICT, TEXT.replace("area", "size"), 3, "no column 'area'"),
        (PREDICT, TEXT + "L,2021-01-01,Mills,big,1990,1,no,1\n", 3, "'big' is not a number"),
        ("predict cut.rkhs in.csv -o out", TEXT, 4, "cut short"),
        ("predict in.csv m.rkhs -o out", TEXT, 4, "not a saved model"),
        ("report kernel.rkhs -o out", "", 4, "holds a Linear"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_gets_one_line_and_changes_no_file(
    command, text, code, message, model, monkeypatch
):
    monkeypatch.setattr(files, "BATCH_CELLS", 400)  # so that some rows are written before a fault
    Path("in.csv").write_text(text, encoding="utf-8")
    Path("m.rkhs").write_bytes(model.read_bytes())
    Path("cut.rkhs").write_bytes(model.read_bytes()[:5000])
    Path("out").write_text("earlier")
    os.link("in.csv", "link")
    rp.save(rp.Linear(), "kernel.rkhs")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(*command.split(), code=code)
    assert message in done.stderr
    assert (len(done.stderr.splitlines()), done.stdout) == (1, "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text.append(data)


def test_the_report_stands_alone_and_names_stay_text():
    name, level, target = "<script>a</script>", "</svg><b>$x_$", "{{ 7*7 }}\x1b[2J<i>"
    frame = OLD.replace({"district": {"Mills": level}})
    frame = frame.rename(columns={"area": name, "price": target})
    done = run("fit", "-", "-t", target, "-o", "m.rkhs", *FIXED, input=frame.to_csv(index=False))
    assert r"\x1b[2J" in done.stdout
    run("report", "m.rkhs")
    page = Page(Path("m.html").read_text(encoding="utf-8"))
    assert not {"script", "i", "link", "img"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert page.tags.count("svg") == 3 + 1 + 6
    assert {name, level, f"Predicting {target}", "Interval coverage"} <= set(page.text)


@pytest.mark.parametrize("days", [["2020-01-01", None], ["2020-01-01", "9998-12-31"]])
def test_a_report_draws_dates_of_any_span(days):
    fit(pd.DataFrame({"day": days * 10, "price": np.arange(20) / 3}), *FIXED)
    assert "<h3>day</h3>" in run("report", "m.rkhs", "-o", "-").stdout
    assert list(predict("m.rkhs", pd.DataFrame({"day": days[:1]})))[:2] == ["day", "prediction"]


def test_a_report_on_new_rows_gives_their_error(model):
    new = predict(model, NEW)
    page = run("report", model, "-", "-o", "-", input=NEW.to_csv(index=False)).stdout
    assert f"<b>{np.sqrt(np.mean((new.prediction - new.price) ** 2)):,.0f}</b>" in page


def test_help_loads_no_numerical_library_and_a_real_pipe_works(model):
    code = "import sys; from representer.cli import main\n"
    code += "main(['fit', '--help'], standalone_mode=False); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).split()[-1] == b"False"
    command = [sys.executable, "-m", "representer", "predict", model]
    done = subprocess.run(command, input=TEXT.encode(), capture_output=True, check=True)
    assert len(done.stdout.splitlines()) == 121


def test_a_model_from_a_cluster_is_the_same_and_does_not_need_it():
    needs("distributed")
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tcp://", **options) as cluster:
        fit(OLD, *FIXED, "--scheduler", cluster.scheduler_address, model="shared.rkhs")
    fit(OLD, *FIXED)
    assert rp.load("shared.rkhs").engine == "auto"
    assert_allclose(predict("shared.rkhs", NEW).prediction, predict("m.rkhs", NEW).prediction)


def test_an_engine_that_is_not_installed_gets_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.setitem(sys.modules, "representer.engines.gpu.card", None)
    for option in ("--engine=gpu", "--scheduler=unused"):
        assert "pip install" in run("fit", "-", "-t", "price", option, input=TEXT, code=1).stderr


def test_a_kill_while_predicting_leaves_no_file(model, monkeypatch):
    def killed(writer):
        assert any(Path().iterdir())
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(writing.TextWriter, "close", killed)
    run("predict", model, "-o", "out.csv", input=TEXT, code=130)
    assert not any(Path().iterdir())


def test_rows_that_a_kernel_refuses_get_one_line():
    rp.save(rp.KernelRidge(kernel="chi2").fit([[1.0], [2.0]], [1, 2]), "m.rkhs")
    assert "cannot predict" in run("predict", "m.rkhs", input="t\n-1\n", code=4).stderr


def test_the_playground_says_when_its_port_is_taken():
    needs("marimo", "anywidget")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in run("playground", "--port", taken.getsockname()[1], code=1).stderr


def test_the_demo_runs_the_three_commands_and_beats_the_mean():
    text = run("demo", "--rows", 3000).stdout
    small = re.search(r"RMSE +(\S+) +against (\S+)", text.replace(",", ""))
    large = re.search(r"test error +(\S+) .* mean: (\S+)\)", text)
    assert [float(found[1]) < 0.2 * float(found[2]) for found in (small, large)] == [True, True]
    assert len(pd.read_csv("representer-demo/predictions.csv")) == 5
    assert Path("representer-demo/report.html").stat().st_size > 10_000
    Path("houses.csv").write_text("mine")
    run("demo", "--folder", ".", code=2)
    assert Path("houses.csv").read_text() == "mine"
