"""Data in, and tables, draws and pages out."""

import copy
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cuelbo
from cuelbo import traced


def evidence(data: Any, call: str, **options: Any) -> float:
    return cuelbo.fit(data, call, device="cpu", **options).log_evidence.value


def test_every_form_of_a_table_gives_the_files_result(
    pima: Path, small: str, pima_fit: cuelbo.Fit
) -> None:
    frame = pd.read_csv(pima)
    for data in (
        str(pima),
        frame,
        frame.convert_dtypes(),
        frame.astype(str),
        frame.assign(type=frame["type"].astype("category")),
        frame.assign(type=frame["type"] == "Yes"),
        frame.set_index(frame.index[::-1]),
        frame.to_dict("list"),
        frame.to_records(index=False),
        cuelbo.read_table(pima).to_pandas(),
    ):
        assert evidence(data, small) == pima_fit.log_evidence.value


def test_arrays_give_the_files_result(pima: Path, pima_fit: cuelbo.Fit) -> None:
    frame = pd.read_csv(pima)
    x = np.asfortranarray(frame[["npreg", "glu", "bmi", "ped"]])
    model = cuelbo.Model.from_arrays("logistic", x, frame["type"] == "Yes", prior_scale=10)
    assert cuelbo.fit(model, device="cpu").log_evidence.value == pytest.approx(
        pima_fit.log_evidence.value, abs=1e-6
    )


@pytest.mark.parametrize("kind", ["float64", "Float64", "Int64", "object", "string"])
def test_a_missing_value_is_refused_or_dropped(pima: Path, small: str, kind: str) -> None:
    frame = pd.read_csv(pima)
    spoiled = frame.astype({"glu": kind})
    spoiled.loc[2, "glu"] = None
    with pytest.raises(cuelbo.InputError, match="row 3"):
        evidence(spoiled, small)
    with pytest.warns(cuelbo.DoubtWarning, match="1 dropped") as caught:
        assert evidence(spoiled, small, drop_missing=True) == evidence(frame.drop(2), small)
    assert caught[0].filename == __file__


def test_a_stray_word_is_an_error_and_not_a_factor(pima: Path, small: str) -> None:
    frame = pd.read_csv(pima).astype({"glu": object})
    frame.loc[6, "glu"] = "high"
    with pytest.raises(cuelbo.InputError, match=r"row 7.*high|high.*row 7"):
        evidence(frame, small)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros((3, 2)), "from_arrays"),
        ({"y": [1, 2], "x": [1]}, "'x' has 1 values"),
        ({"y": [[1, 2]]}, "shape"),
        ({"y": [1j, 2]}, "real numbers"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "two columns"),
        ("absent.csv", "absent.csv"),
        ({"y": pd.Series([1, 2]), "x": pd.Series([1, 2], index=[1, 0])}, "different indexes"),
    ],
)
def test_bad_data_is_named(data: Any, cause: str) -> None:
    with pytest.raises(cuelbo.InputError, match=cause):
        evidence(data, "gaussian(y ~ 1)")


def test_a_categorical_keeps_the_order_of_its_levels(pima: Path) -> None:
    frame = pd.read_csv(pima)
    state = frame["type"].map({"Yes": "ill", "No": "well"})
    table = cuelbo.Table(frame.assign(state=pd.Categorical(state, ["well", "ill"])))
    expected = cuelbo.fit(frame, "logistic(type ~ glu)", device="cpu")
    for data in (table, pickle.loads(pickle.dumps(table))):
        fit = cuelbo.fit(data, "logistic(state ~ glu)", device="cpu")
        assert fit.posterior == expected.posterior
        assert fit.observations.success == "ill"
        assert "probability that state is ill" in repr(fit)


def test_durations_masks_and_bytes_keep_their_meaning() -> None:
    table = cuelbo.Table(
        {
            "wait": pd.to_timedelta(["90s", None, "1h"]),
            "kind": np.ma.array(["a", "b", "c"], mask=[0, 1, 0]),
            "raw": np.array([b"caf\xe9", b"x", b"X"]),
        }
    )
    table = copy.deepcopy(table)
    np.testing.assert_array_equal(table["wait"], [90, np.nan, 3600])
    assert list(table["kind"]) == ["a", None, "c"]
    assert list(table["raw"]) == ["caf\\xe9", "x", "X"]


def test_yes_is_one_even_with_no_no() -> None:
    data = {"agreed": ["yes", "yes"]}
    assert traced.levels(data, "agreed") == ["no", "yes"]
    model = traced.Builder()
    model.prior(z := model.real("z"), traced.normal(0, 1))
    model.report("count", 0 * z + traced.sum(traced.column(data, "agreed")))
    assert model.build().constrain([0.5]).tolist() == [[0.5, 2]]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda data, fit: fit.draws(2.5), "count: 2.5 is not a whole number"),
        (lambda data, fit: fit.draws(model=fit.model), "Model.from_call"),
        (lambda data, fit: cuelbo.compare(fit, fit), "in place of fits"),
        (lambda data, fit: cuelbo.compare(data, fit.model), "two models"),
        (lambda data, fit: cuelbo.fit(fit.model, data), "the data first"),
        (lambda data, fit: cuelbo.fit(data, fit.model, drop_missing="no"), "true or false"),
        (lambda data, fit: cuelbo.fit(data, fit.model, device="gpu"), "did you mean 'cuda'"),
        (lambda data, fit: cuelbo.fit(traced.Builder()), "build"),
        (lambda data, fit: cuelbo.weights([0.0] * 9, k=-1), "k must be from 1"),
        (lambda data, fit: traced.Builder().real("b", -2), "b's size"),
        (lambda data, fit: traced.Builder().prior(1, "normal"), "not a distribution"),
        (lambda data, fit: np.asarray(traced.Builder().real("b")), "not known yet"),
        (lambda data, fit: (traced.Builder().real("b") > 0) & True, "for and"),
    ],
)
def test_a_mistaken_argument_is_explained(
    pima: Path, pima_fit: cuelbo.Fit, mistake: Any, cause: str
) -> None:
    with pytest.raises(cuelbo.InputError, match=cause):
        mistake(pima, pima_fit)


def test_names_of_choices_are_spelled_freely(pima: Path, small: str) -> None:
    for family in ("mean_field", "Mean-Field"):
        assert cuelbo.fit(pima, small, family=family, device="cpu").family == "meanfield"


def test_dates_pass_through(data: Path) -> None:
    frame = pd.read_csv(data / "sp500.csv").head(300)
    frame["date"] = pd.date_range("1990-01-02", periods=300)
    with pytest.warns(cuelbo.DoubtWarning, match="given, not integrated"):
        fit = cuelbo.fit(frame, "volatility(ret, mu=-0.4, phi=0.9, sigma=0.15)", target_error=0.1)
    assert (pd.to_datetime(fit.tables["rows"]["date"]) == frame["date"]).all()


@pytest.mark.filterwarnings("ignore::cuelbo.DoubtWarning")
def test_an_index_of_dates_orders_a_series(data: Path) -> None:
    frame = pd.read_csv(data / "sp500.csv").head(300).set_index(pd.date_range("1990", periods=300))
    call = "regimes(ret, means=c(0, 0), sds=c(0.6, 1.3), transition=c(0.99, 0.01, 0.02, 0.98))"
    shuffled = copy.deepcopy(cuelbo.Table(frame.sample(frac=1, random_state=1)))
    assert evidence(shuffled, call) == evidence(frame, call)


def test_frames_and_arrow_tables_mean_what_their_file_does(tmp_path: Path) -> None:
    random = np.random.default_rng(1)
    days = random.integers(0, 900, 40)
    frame = pd.DataFrame(
        {
            "Y": random.normal(days / 300),
            "when": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(days * 25, "h"),
            "paid": random.random(40) < 0.5,
            "site": random.choice(["1.1", "1.10"], 40),
            "kind": pd.Categorical(random.choice(["b", "a"], 40)),
        }
    )
    frame.to_csv(path := tmp_path / "frame.csv.gz", index=False, encoding="utf-16")
    arrow = pa.Table.from_pandas(frame)

    class Stream:
        def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
            return arrow.__arrow_c_stream__(requested_schema)

    call = "gaussian(y ~ when + when:paid + factor(site) + kind)"
    plain = frame.assign(
        when=18262 + days * 25 / 24, paid=frame["paid"].astype(int), site="s" + frame["site"]
    )
    expected = pytest.approx(evidence(plain, call), abs=1e-6)
    assert evidence(path, call, encoding="utf-16") == expected
    for data in (
        frame,
        frame.convert_dtypes(),
        frame.assign(when=frame["when"].dt.tz_convert("-05:00")),
        arrow,
        arrow.to_batches()[0],
        Stream(),
        pl.from_arrow(arrow),
        pickle.loads(pickle.dumps(cuelbo.Table(frame))),
    ):
        assert evidence(data, call) == expected
    with pytest.raises(cuelbo.InputError, match="encoding"):
        evidence(path, call)


def test_arrow_keeps_gaps_long_codes_and_ordered_levels() -> None:
    ordered = pa.DictionaryArray.from_arrays([1, 0, None], ["well", "ill"], ordered=True)
    columns = {"n": [1, None, 3], "code": [2**53 + 1, None, 2**53], "state": ordered}
    table = cuelbo.Table(pa.table(columns))
    np.testing.assert_array_equal(table["n"], [1, np.nan, 3])
    assert list(table["code"]) == [str(2**53 + 1), None, str(2**53)]
    assert traced.levels(table, "state") == ["well", "ill"]
    with pytest.raises(cuelbo.InputError, match="not a table"):
        cuelbo.Table(pa.chunked_array([[1, 2]]))


def test_draws_of_q_keep_a_name_of_their_own(pima_fit: cuelbo.Fit) -> None:
    assert pima_fit.q is not None
    glu = pima_fit.q_draws(4000)["glu"]
    assert abs(float(glu.mean()) - pima_fit.q.mean[2]) < 4 * pima_fit.q.sd[2] / 4000**0.5


def test_names_stay_text_in_a_notebook() -> None:
    name = "<img src=x onerror=alert(1)>"
    table = cuelbo.Table({"y": [1.0, 3, 2, 5, 4], name: [1, 2, 3, 4, 6]})
    call = f"gaussian(y ~ `{name}`)"
    for shown in (
        table,
        cuelbo.fit(table, call),
        cuelbo.sweep(table, call),
        cuelbo.compare(table, call, "gaussian(y ~ 1)"),
    ):
        page = shown._repr_html_()
        assert "<table>" in page
        assert "&lt;img src=x" in page
        assert "<img" not in page
