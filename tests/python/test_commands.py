"""Each command against the truth, and against the command line."""

import math
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import cuelbo


def near(figure: cuelbo.Figure, truth: float) -> bool:
    return abs(figure.value - truth) <= 4 * figure.se + 1e-9


def test_compare_ranks_by_the_true_evidence(pima: Path, small: str, large: str) -> None:
    ranked = cuelbo.compare(pima, large, small)
    assert [own.rank for own in ranked.models] == [2, 1]
    assert near(ranked.models[0].log_evidence, -259.85754)
    assert near(ranked.models[1].log_evidence, -257.23261)
    assert ranked.to_pandas()["model"].tolist() == [small, large]


def test_a_fit_is_the_command_lines(
    program: Any, pima: Path, small: str, pima_fit: cuelbo.Fit
) -> None:
    printed = program.json("fit", pima, small, "--save", "fit.json")
    assert printed["log_evidence"]["value"] == pima_fit.log_evidence.value
    assert repr(pima_fit) == program.text("fit", pima, small).rstrip()
    pima_fit.save(program.folder / "own.json")
    assert (program.folder / "own.json").read_text() == (program.folder / "fit.json").read_text()


def test_doubts_have_codes(pima: Path, small: str, pima_fit: cuelbo.Fit) -> None:
    assert (pima_fit.findings, pima_fit.log_evidence.method) == ([], "importance")
    with pytest.warns(cuelbo.DoubtWarning):
        fit = cuelbo.fit(pima, small, max_iterations=0, target_error=0.1)
    assert "not_converged" in [own.code for own in fit.findings]
    assert [own.message for own in fit.findings] == fit.warnings


def test_an_estimate_is_the_command_lines(program: Any, pima: Path, small: str) -> None:
    program.text("fit", pima, small, "--save", "q.json")
    printed = program.json(
        "estimate", pima, small, "--q", "q.json", "--k", 8, "--curve", "--seed", 3
    )
    own = cuelbo.estimate(
        pima, small, q=program.folder / "q.json", k=8, curve=True, seed=3, device="cpu"
    )
    assert own.gradient.tolist() == printed["gradient"]
    assert [(p.k, p.value) for p in own.curve] == [(p["k"], p["value"]) for p in printed["curve"]]


def test_two_outcomes_exactly(data: Path) -> None:
    q = cuelbo.Approximation.categorical([[0.6, 0.4]])
    e = cuelbo.estimate(data / "two_outcomes.csv", "discrete(joint ~ z)", q=q, gradient="exact")
    assert e.value == pytest.approx(0.6 * math.log(0.32 / 0.6) + 0.4 * math.log(0.2), abs=1e-12)
    assert e.parts["log_evidence"].value == pytest.approx(math.log(0.4), abs=1e-12)


def test_variance_finds_sticking_the_landing_best(pima: Path, small: str) -> None:
    report = cuelbo.variance(
        pima, small, gradient=["reparam", "stl"], k=1, sampling="iid", repeats=20
    )
    reparam, stl = report.to_pandas().set_index("gradient").loc[["reparam", "stl"], "variance"]
    assert stl < reparam / 10


def test_each_kind_of_sweep(pima: Path, small: str, large: str) -> None:
    subsets = cuelbo.sweep(pima, large, force=["npreg", "glu", "bmi", "ped"], model_prior="uniform")
    assert near(subsets.inclusion["age"], 1 / (1 + math.exp(259.85754 - 257.23261)))
    for listed in (
        cuelbo.sweep(pima, [large, small]),
        cuelbo.sweep([cuelbo.Model.from_call(pima, call) for call in (large, small)]),
    ):
        assert listed.models[0].model == small
        assert near(listed.models[0].log_evidence, -257.23261)
    groups = cuelbo.sweep(pima, "gaussian(glu ~ bmi)", by="type")
    assert not groups.ranked
    assert groups.to_pandas()["group"].tolist() == ["No", "Yes"]


def test_scores_single_out_a_planted_row(data: Path, tmp_path: Path) -> None:
    with pytest.warns(cuelbo.DoubtWarning, match="optimised, not integrated"):
        fit = cuelbo.fit(data / "faithful.csv", "vae(., latent=1, hidden=0, output=gaussian)")
    new = {"waiting": [80, np.nan, 55, 50], "id": list("abcd"), "eruptions": [4.3, 1, 2.0, 5.0]}
    scores = cuelbo.score(new, fit, drop_missing=True, false_alarms=0.05)
    assert np.isnan(scores.scores[1])
    assert scores.strangest["id"][0] == "d"
    assert scores.to_pandas()["alarm"].tolist() == [0, 0, 1]
    cuelbo.Table(new).save(path := tmp_path / "new.csv")
    streamed = cuelbo.score(
        path, fit, keep_rows=False, drop_missing=True, false_alarms=0.05, csv=tmp_path / "out.csv"
    )
    assert streamed.alarms == 1
    assert (
        cuelbo.read_table(tmp_path / "out.csv")["score"].tolist() == scores.table["score"].tolist()
    )


def test_log_weights(data: Path) -> None:
    path = data / "log_weights.csv"
    light = cuelbo.read_table(path)["light"]
    for summary in (
        cuelbo.weights(light),
        cuelbo.weights(path, "light"),
        cuelbo.weights(light[::-1]),
    ):
        assert summary.log_evidence.value == pytest.approx(np.log(np.exp(light).mean()), abs=1e-12)
    with pytest.warns(cuelbo.DoubtWarning):
        assert not cuelbo.weights(path, "heavy").log_evidence.reliable


def test_results_survive_pickling(pima: Path, small: str, large: str, pima_fit: cuelbo.Fit) -> None:
    for result in (pima_fit, cuelbo.compare(pima, small, large), cuelbo.sweep(pima, small)):
        assert pickle.loads(pickle.dumps(result)).to_pandas().equals(result.to_pandas())
    assert pima_fit.q is not None
    flow = pima_fit.q.convert("flow")
    assert (pickle.loads(pickle.dumps(flow)).draw(3) == flow.draw(3)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"famly": "flow"}, "did you mean 'family'"),
        ({"family": "fulrank"}, "fullrank"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"max_samples": "many"}, "max_samples"),
        ({"checkpoint": True}, "checkpoint: True is not a file"),
        ({"start": "q.json"}, "not an approximation"),
        ({"alpha": 0.5}, "alpha"),
        ({"device": "tpu"}, "tpu"),
        ({"context": cuelbo.Context("cpu"), "threads": 1}, "threads"),
    ],
)
def test_a_bad_option_is_named(pima: Path, small: str, options: dict[str, Any], cause: str) -> None:
    with pytest.raises(cuelbo.InputError, match=cause):
        cuelbo.fit(pima, small, **options)


def test_the_types_of_keywords_follow_the_table() -> None:
    root = Path(__file__).resolve().parents[2]
    script, typed = "scripts/python_keywords.py", "python/cuelbo/_keywords.py"
    printed = subprocess.check_output([sys.executable, root / script], text=True)
    assert (root / typed).read_text() == printed, f"run: python {script} > {typed}"


def test_help_lists_each_option_with_its_default() -> None:
    assert "target_error: Standard error to aim for, in nats (default: 0.003)" in cuelbo.fit.__doc__


def test_an_input_is_never_written_over(pima: Path, small: str, tmp_path: Path) -> None:
    (copy := tmp_path / "pima.csv").write_bytes(pima.read_bytes())
    with pytest.raises(cuelbo.InputError, match="names it too"):
        cuelbo.sweep(copy, small, csv=copy)
    assert copy.read_bytes() == pima.read_bytes()


def test_lognormal_is_gaussian_on_the_log(data: Path) -> None:
    times = np.genfromtxt(data / "leuk.csv", delimiter=",", names=True)["time"]
    own = cuelbo.fit(data / "leuk.csv", "lognormal(time ~ ag)")
    other = cuelbo.fit(data / "leuk.csv", "gaussian(log(time) ~ ag)")
    assert near(own.log_evidence, other.log_evidence.value - np.log(times).sum())
