"""Each command's report, opened in headless Chromium with no network.

With CUELBO_SCREENSHOTS set to a folder, a picture of each page is left there.
"""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import Browser, Page, sync_playwright

import cuelbo

READ_CHARTS = """() => Object.fromEntries([...document.querySelectorAll("canvas")].map((canvas) => {
  const chart = Chart.getChart(canvas);
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  let coloured = 0;
  for (let i = 0; i < pixels.length; i += 4) coloured += Math.abs(pixels[i] - pixels[i + 2]) > 40;
  const sets = chart.data.datasets.map(({label, data}, i) => [label || i, data]);
  const ticks = (axis) => chart.scales[axis].ticks.map((tick) => String(tick.label));
  const found = {coloured, x: ticks("x"), y: ticks("y"), ...Object.fromEntries(sets)};
  return [canvas.getAttribute("aria-label"), found];
}))"""


@dataclass
class Opened:
    result: Any
    page: Page
    charts: dict[str, Any]


Opener = Callable[..., Opened]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser: Browser, program: Any, request: pytest.FixtureRequest) -> Opener:
    def run_and_open(*words: object) -> Opened:
        """With no words, it opens the report.html that is already there."""
        result = program.json(*words, "--report", "report.html") if words else None
        address = (program.folder / "report.html").as_uri()
        page = browser.new_page(offline=True, viewport={"width": 1200, "height": 700})
        faults: list[object] = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("request", lambda asked: asked.url == address or faults.append(asked.url))
        page.goto(address)
        if folder := os.environ.get("CUELBO_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
        assert not faults
        charts = page.evaluate(READ_CHARTS)
        assert all(chart["coloured"] > 20 for chart in charts.values())
        return Opened(result, page, charts)

    return run_and_open


def heights(points: list[dict[str, float]]) -> list[float]:
    return [point["y"] for point in points]


def test_fit(report: Opener, data: Path) -> None:
    words = [
        "fit",
        data / "quine.csv",
        "negbin(Days ~ Eth + Sex * Age)",
        "--family",
        "meanfield",
        "--seed",
        2**64 - 1,
    ]
    opened = report(*words)
    fit, charts = opened.result, opened.charts
    assert heights(charts["The climb"]["ELBO"]) == fit["trace"]
    assert heights(charts["The climb"]["Log evidence"]) == [fit["log_evidence"]["value"]] * 2
    curve = charts["The bound against K"]["Bound"]
    assert [point["x"] for point in curve] == [1, 2, 4, 8, 16, 32, 64]
    assert heights(curve) == sorted(heights(curve))
    assert charts["The posterior"]["y"] == [own["name"] for own in fit["summary"][1:]]
    assert "Evidence method" not in opened.page.inner_text("#printed")
    command, seed, version = opened.page.locator("dd").all_inner_texts()[:3]
    assert shlex.split(command)[: len(words) + 1] == ["cuelbo", *map(str, words)]
    assert (seed, version) == (str(2**64 - 1), cuelbo.__version__)


def test_a_fit_leads_with_the_data(report: Opener, data: Path) -> None:
    opened = report("fit", data / "stackloss.csv", "gaussian(stack_loss ~ Air_Flow)", "--loo")
    charts, observed = opened.charts, pd.read_csv(data / "stackloss.csv")
    assert list(charts)[:4] == [
        "The fit and the data",
        "The posterior",
        "A posterior predictive check",
        "Each row's influence",
    ]
    assert heights(charts["The fit and the data"]["Observed"]) == list(observed.stack_loss)
    intercept, slope, _ = opened.result["summary"]
    for point in charts["The fit and the data"]["Fitted"]:
        line = intercept["mean"] + slope["mean"] * point["x"]
        assert point["y"] == pytest.approx(line, abs=0.2)
    assert charts["The posterior"]["1"][0] == [slope["low"], slope["high"]]
    named = [point["x"] for point in charts["Each row's influence"]["0"]]
    assert named == opened.result["loo"]["influential"]


@pytest.mark.parametrize(
    ("file", "call"),
    [
        ("menarche", "logistic(Menarche ~ Age, trials=Total)"),
        ("epil", "poisson(y ~ lbase + trt + (1 | subject))"),
        ("mcycle", "gp(accel ~ times)"),
    ],
)
def test_python_makes_one_too(
    report: Opener, data: Path, tmp_path: Path, file: str, call: str
) -> None:
    cuelbo.fit(data / f"{file}.csv", call).report(tmp_path / "report.html")
    assert len(report().charts["The fit and the data"]["Fitted"]) == 100


def test_pythons_comparison(
    report: Opener, pima: Path, tmp_path: Path, small: str, large: str
) -> None:
    cuelbo.compare(pima, large, small, loo=True).report(tmp_path / "report.html")
    assert report().charts["Leave-one-out"]["y"] == [small, large]


def test_predict(report: Opener, program: Any, data: Path) -> None:
    program.text("fit", data / "leuk.csv", "gamma(time ~ log_wbc + ag)", "--save", "fit.json")
    opened = report("predict", data / "leuk.csv", "--q", "fit.json")
    drawn = heights(opened.charts["The predictions"]["Fitted"])
    assert drawn == sorted(opened.result["predictions"]["fitted"])


@pytest.fixture
def two_lines(tmp_path: Path) -> str:
    """A steep line, and a knot of far rows that a flat one would suit."""
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 1, 60), rng.normal(8, 0.5, 20)])
    y = np.where(np.arange(len(x)) < 60, 2 * x, 0) + rng.normal(0, 0.5, len(x))
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "lines.csv", index=False)
    return "lines.csv"


def test_modes(report: Opener, two_lines: str) -> None:
    opened = report("fit", two_lines, "student(y ~ x)", "--method", "modes")
    assert opened.charts["The modes"]["Share"] == opened.result["tables"]["modes"]["share"]
    assert "method: modes" in opened.page.inner_text("#verdict")
    assert "Evidence method: modes." in opened.page.inner_text("#printed")


def test_temperatures(report: Opener, two_lines: str) -> None:
    opened = report("fit", two_lines, "student(y ~ x)", "--method", "annealing")
    chart, table = opened.charts["The temperatures"], opened.result["tables"]["temperatures"]
    assert heights(chart["Beta"]) == [beta for beta in table["beta"] if beta > 0]
    assert heights(chart["Beta"])[-1] == 1
    assert heights(chart["Step size"]) == table["step_size"]
    assert "method: annealing" in opened.page.inner_text("#verdict")


def test_compare(report: Opener, pima: Path, small: str, large: str) -> None:
    opened = report("compare", pima, large, small)
    ranking = opened.charts["The ranking"]
    assert ranking["y"] == [f"1. {small}", f"2. {large}"]
    best = opened.result["models"][1]["log_evidence"]
    assert ranking["1"][0] == pytest.approx(
        [best["value"] - 2 * best["se"], best["value"] + 2 * best["se"]]
    )


def test_sweep(report: Opener, pima: Path) -> None:
    opened = report("sweep", pima, "logistic(type ~ .)")
    drawn = opened.charts["Inclusion probabilities"]
    inclusion = {term: own["value"] for term, own in opened.result["inclusion"].items()}
    assert dict(zip(drawn["y"], drawn["0"], strict=True)) == inclusion


def test_variance(report: Opener, pima: Path, small: str) -> None:
    opened = report("variance", pima, small, "--repeats", 10)
    rows = [r for r in opened.result["rows"] if r["gradient"] == "dreg" and r["k"] == 16]
    assert len(rows) == 3
    assert heights(opened.charts["Variance against cost, K = 16"]["dreg"]) == [
        r["variance"] for r in rows
    ]


def test_estimate(report: Opener, data: Path) -> None:
    words = [
        "estimate",
        data / "two_outcomes.csv",
        "discrete(joint ~ z)",
        "--probabilities",
        "0.6,0.4",
    ]
    assert list(report(*words).charts) == ["The estimate"]
    opened = report(*words, "--curve")
    assert heights(opened.charts["The bound against K"]["Bound"]) == [
        p["value"] for p in opened.result["curve"]
    ]


def test_unreliable_weights(report: Opener, data: Path) -> None:
    opened = report("weights", data / "log_weights.csv", "heavy")
    assert "NOT reliable" in opened.page.inner_text("#verdict")
    assert opened.page.locator("#warnings li").all_inner_texts() == opened.result["warnings"]


def test_weights_of_zero(report: Opener, tmp_path: Path) -> None:
    (tmp_path / "zero.csv").write_text("w\n-inf\n-inf\n")
    assert "minus infinity" in report("weights", "zero.csv", "w").page.inner_text("#verdict")


@pytest.mark.parametrize(
    ("model", "title", "line", "column"),
    [
        ("regimes", "Regimes", "Regime 2", "p2"),
        ("volatility", "Volatility", "Volatility", "volatility"),
    ],
)
def test_series(
    report: Opener, data: Path, tmp_path: Path, model: str, title: str, line: str, column: str
) -> None:
    frame = pd.read_csv(data / "sp500.csv")
    frame.assign(Date=pd.bdate_range("2001-01-01", periods=len(frame))).to_csv(
        tmp_path / "r.csv", index=False
    )
    opened = report("fit", "r.csv", f"{model}(ret)", "--target-error", 0.05)
    assert heights(opened.charts[title][line]) == opened.result["tables"]["rows"][column]
    assert opened.charts[title]["x"][0] == "2001-01-01"


@pytest.mark.parametrize(
    ("file", "call"),
    [
        ("newcomb.csv", "normal(y)"),
        ("faithful.csv", "mixture(eruptions + waiting, k=2)"),
        ("faithful.csv", "vae(., latent=1, hidden=4)"),
        ("mcycle.csv", "gp(accel ~ times)"),
        ("mcycle.csv", "mlp(accel ~ times, hidden=2)"),
        ("digits.csv", "topics(p20 + p21 + p43, k=2)"),
    ],
)
def test_other_models(report: Opener, data: Path, file: str, call: str) -> None:
    opened = report("fit", data / file, call, "--max-iterations", 20)
    assert heights(opened.charts["The climb"]["ELBO"]) == opened.result["trace"]
    # A vae's trace is for one row, so the evidence of them all is not drawn beside it.
    assert (len(opened.charts["The climb"].keys() - {"coloured", "x", "y"}) == 1) == ("vae" in call)


def test_scores_keep_a_lone_anomaly_among_many_rows(report: Opener, program: Any) -> None:
    rng = np.random.default_rng(0)
    a = rng.normal(size=20_000)
    frame = pd.DataFrame(
        {"time": np.arange(len(a)) / 4, "a": a, "b": a + rng.normal(0, 0.3, len(a))}
    )
    frame.head(2000).to_csv(program.folder / "seen.csv", index=False)
    frame.loc[12_344, "b"] += 4
    frame.to_csv(program.folder / "new.csv", index=False)
    program.text(
        "fit", "seen.csv", "vae(a + b, latent=1, hidden=0, output=gaussian)", "--save", "q.json"
    )
    opened = report("score", "new.csv", "--q", "q.json", "--k", 64)
    chart = opened.charts["Anomaly scores"]
    assert len(chart["Alarm"]) + len(chart["Ordinary"]) <= 4096
    assert max(chart["Alarm"], key=lambda p: p["y"]) == {
        "x": 12_345,
        "y": max(opened.result["scores"]),
    }


@pytest.mark.parametrize("command", ["fit", "sweep"])
def test_names_stay_text(report: Opener, tmp_path: Path, command: str) -> None:
    name = "</script><!--<img src=x onerror=alert(1)> é '$(x)' &amp;"
    pd.DataFrame({"y": [1, 3, 2, 5, 4], name: [1, 2, 3, 4, 6]}).to_csv(
        tmp_path / "d.csv", index=False
    )
    call = f"gaussian(y ~ `{name}`)"
    page = report(command, "d.csv", call).page
    assert page.locator("img").count() == 0
    assert name in page.inner_text("#printed")
    assert call in shlex.split(page.locator("dd").first.inner_text())


def test_a_report_never_replaces_another_file(program: Any, pima: Path, small: str) -> None:
    shutil.copy(pima, program.folder)
    for words, cause in [
        (["--report", "./pima.csv"], "it is the data file"),
        (["--report", "a", "--save", "a"], "--report names it too"),
        (["--report", "absent/a.html"], "folder does not exist"),
    ]:
        done = program.run("fit", "pima.csv", small, *words)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
    assert [path.name for path in program.folder.iterdir()] == ["pima.csv"]
