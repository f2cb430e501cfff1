"""Sweeps over data sets, each with z ~ N(0, 1) and y ~ N(z, 1)."""

from typing import Any

import numpy as np
import pytest
from scipy import stats

import cuelbo
from cuelbo import traced

RANDOM = np.random.default_rng(3)
SAMPLES = {f"run {i}": RANDOM.normal(RANDOM.normal(), 1, 3 + i % 5) for i in range(40)}


def level(y: Any, prior_sd: float = 1) -> traced.Builder:
    model = traced.Builder("level")
    z = model.real("z")
    model.prior(z, traced.normal(0, prior_sd))
    model.observe(y, traced.normal(z, 1))
    return model


def expect_truth(own: Any, y: Any, prior_sd: float = 1) -> None:
    truth = stats.multivariate_normal(cov=np.eye(len(y)) + prior_sd**2).logpdf(y)
    assert own.status == "ok"
    assert abs(own.log_evidence.value - truth) < 4 * own.log_evidence.se


def test_a_dict_a_list_and_a_table_give_one_result() -> None:
    swept = cuelbo.sweep(SAMPLES, level)
    assert not swept.ranked
    for own in swept.models:
        expect_truth(own, SAMPLES[own.group])
    values = [own.log_evidence.value for own in swept.models]
    with pytest.warns(cuelbo.DoubtWarning, match="not ranked"):
        listed = cuelbo.sweep([level(y).build() for y in SAMPLES.values()])
    for own, y in zip(listed.models, SAMPLES.values(), strict=True):
        expect_truth(own, y)

    ids = np.repeat(np.arange(40), [len(y) for y in SAMPLES.values()])
    order = np.argsort(ids % 7, kind="stable")
    table = {"id": ids[order], "y": np.concatenate(list(SAMPLES.values()))[order]}
    grouped = cuelbo.sweep(table, lambda rows: level(rows["y"]), by="id")
    assert [own.log_evidence.value for own in grouped.models] == values
    assert grouped.models[11].group == "11"


def test_settings_are_ranked() -> None:
    y, sds = SAMPLES["run 4"], np.geomspace(0.1, 10, 40)
    swept = cuelbo.sweep(sds, lambda sd: level(y, sd))
    assert swept.ranked
    for own in swept.models:
        expect_truth(own, y, sds[int(own.group)])


def test_an_error_fails_one_model_but_an_interrupt_stops_all() -> None:
    def build(name: str, error: BaseException) -> traced.Builder:
        if name == "run 7":
            raise error
        return level(SAMPLES[name])

    names = {name: name for name in SAMPLES}
    with pytest.warns(cuelbo.DoubtWarning, match="1 of"):
        swept = cuelbo.sweep(names, lambda name: build(name, KeyError("dose")))
    assert [(own.group, own.failure) for own in swept.troubled] == [("run 7", "KeyError: 'dose'")]
    with pytest.raises(KeyboardInterrupt):
        cuelbo.sweep(names, lambda name: build(name, KeyboardInterrupt()))
    with pytest.raises(cuelbo.InputError, match="NoneType is not a Model"):
        cuelbo.sweep(names, lambda _: None)
    with pytest.raises(cuelbo.InputError, match="column of groups"):
        cuelbo.sweep("data/pima.csv", level)


def test_one_callback_serves_them_all() -> None:
    counts, sums, squares = np.array([(len(y), y.sum(), y @ y) for y in SAMPLES.values()]).T
    served = []

    def log_joint(z: Any, sets: Any) -> Any:
        served.append(len(set(sets)))
        z, terms = z[:, 0], counts[sets] + 1
        return z * sums[sets] - (squares[sets] + terms * (z**2 + np.log(2 * np.pi))) / 2

    for own in cuelbo.sweep(cuelbo.Model.list_from_callback(log_joint, 1, SAMPLES)).models:
        expect_truth(own, SAMPLES[own.model])
    assert max(served) == 40

    def interrupt(z: Any, sets: Any) -> Any:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cuelbo.sweep(cuelbo.Model.list_from_callback(interrupt, 1, 40))
