// What each command's report shows. `result` has the command's JSON keys.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);

const nats = (f) => f.value === null ? "minus infinity" :
    `${f.value.toFixed(3)} ± ${f.se === null ? "an unknown error" : Number(f.se.toPrecision(2))}`;

const evidenceName = (e) => e.lower_bound ? "Log evidence, at least" : "Log evidence";

function verdict(text, reliable) {
  const banner = document.getElementById("verdict");
  banner.textContent = `${text} ${reliable ? "Reliable." : "NOT reliable."}`;
  banner.classList.toggle("doubtful", !reliable);
}

function climb(fit) {
  if (fit.trace.length === 0) return;
  const steps = fit.trace.map((_, i) => i);
  // A trace for one validation row is on another scale than the evidence.
  const perRow = report.trace_per_row;
  const name = fit.objective.name === "elbo" ? "ELBO" : fit.objective.name;
  const sets = [line(name, points(steps, fit.trace), BLUE)];
  const evidence = fit.log_evidence;
  if (!perRow) sets.push(level(evidenceName(evidence), evidence.value, [0, steps.at(-1) || 1], GREEN));
  plot({title: "The climb", caption: perRow ? "The mean objective of the validation rows." :
        "The objective on the draws being optimised. It can step down when they are renewed."},
       sets, axis("Iteration", {ticks: {precision: 0}}), axis("Nats", {grace: "5%"}));
}

function boundAgainstK(curve, evidence) {
  const known = curve.filter((p) => p.value !== null && p.se !== null);
  if (new Set(known.map((p) => p.k)).size < 2) return false;
  const ks = known.map((p) => p.k);
  const shifted = (errors) => known.map((p) => p.value + errors * p.se);
  // Two points say nothing of the curve between them.
  const joined = known.length > 2;
  const bar = (p) => line("", points([p.k, p.k], [p.value - 2 * p.se, p.value + 2 * p.se]), BLUE,
                          {pointRadius: 0, borderWidth: 3, clip: 8});
  const sets = [line("Bound", points(ks, shifted(0)), BLUE, {clip: 8, showLine: joined}),
                ...joined ? band("", ks, shifted(-2), shifted(2), BLUE) : known.map(bar)];
  if (evidence) {
    const flat = (errors) => ks.map(() => evidence.value + errors * evidence.se);
    sets.push(level(evidenceName(evidence), evidence.value, ks, GREEN));
    if (evidence.value !== null) sets.push(...band("", ks, flat(-2), flat(2), GREEN));
  }
  plot({title: "The bound against K", caption: "With two standard errors each way."}, sets,
       axis("Draws in each group, K", {
         type: "logarithmic", min: ks[0], max: ks.at(-1), ticks: {callback: (k) => k},
         afterBuildTicks: (scale) => { scale.ticks = ks.map((value) => ({value})); },
       }), axis("Nats"));
  return true;
}

function estimates(caption, figures) {
  const items = Object.entries(figures).map(
      ([name, f]) => ({name, value: f.value, spread: 2 * f.se, doubtful: !f.reliable}));
  intervals({title: "The estimate", caption: `Two standard errors each way. ${caption}`}, items,
            axis("Nats", {grace: "50%"}));
}

const twoBounds = (result) => [{...result.elbo, k: 1}, result.iw_bound];

function moments(title, marginals) {
  intervals({title, caption: "The mean, and two standard deviations each way, which may pass a " +
             "limit. Coefficients of standardised columns are per standard deviation."},
            marginals.map((m) => ({name: m.name, value: m.mean, spread: 2 * m.sd})), axis("Value"));
}

function posterior(title, fit) {
  if (report.fitted) fittedCurve(report.fitted);
  if (fit.summary.length > 0) coefficients(title, fit);
  else moments(title, fit.posterior);
  if (report.replicates) predictiveCheck(report.replicates);
  if (report.influence) influentialRows(report.influence);
}

function temperatures({beta, step_size: sizes, steps}) {
  const stages = beta.map((_, i) => i + 1);
  // Early temperatures can be many orders below 1, and a logarithmic axis has no place for 0.
  const positive = (ys) => points(stages, ys).filter((p) => p.y > 0);
  const label = ({raw: {x}}) => `Beta ${beta[x - 1].toPrecision(3)}: ${steps[x - 1]} steps ` +
      `of size ${sizes[x - 1].toPrecision(2)}`;
  plot({title: "The temperatures", caption: "Annealing goes from a normal to the posterior, at " +
        "beta = 1. Where beta rises slowly, or the steps shrink, the way is hard."},
       [line("Beta", positive(beta), BLUE, {clip: 8}),
        line("Step size", positive(sizes), GREEN, {clip: 8})],
       axis("Stage", {ticks: {precision: 0}}),
       axis("Beta, and step size", {type: "logarithmic", ticks: {
         callback: (y) => y.toExponential(0).startsWith("1e") ? String(y) : null}}),
       {tooltip: {callbacks: {label}}});
}

function modes({share, log_density: heights, starts}) {
  const shown = share.slice(0, MOST_BARS);
  const label = ({dataIndex: i}) => `Share ${share[i].toPrecision(2)}, log density ` +
      `${heights[i].toFixed(2)}, found by ${starts[i]} of the starts`;
  figure({title: "The modes", caption: "Each mode's share of the posterior, by Laplace's " +
          "approximation. Orange ones were found by one start only, so there may be more like them." +
          firstOf(shown.length, share.length)}, {
    type: "bar",
    data: {
      labels: shown.map((_, i) => i + 1),
      datasets: [{label: "Share", data: shown, maxBarThickness: 48, minBarLength: 2,
                  backgroundColor: shown.map((_, i) => starts[i] > 1 ? BLUE : ORANGE)}],
    },
    options: {
      scales: {x: axis("Mode", {grid: {display: false}}), y: axis("Share", {min: 0})},
      plugins: {legend: {display: false}, tooltip: {callbacks: {label}}},
    },
  });
}

/** What the evidence's method left to be drawn. */
function search() {
  if (report.temperatures) temperatures(report.temperatures);
  if (report.modes) modes(report.modes);
}

function ranking(models, ranked = true, unit = "Log evidence") {
  const items = [...models].sort((a, b) => a.rank - b.rank).map((m) => ({
    name: (ranked ? `${m.rank}. ` : "") + (m.group || m.model), value: m.log_evidence.value,
    spread: 2 * m.log_evidence.se,
    doubtful: !m.log_evidence.reliable || m.evidence_kind !== "evidence",
  }));
  intervals({title: ranked ? "The ranking" : "Each model's evidence", wide: true, caption:
             (ranked ? "" : "These are of different observations, so higher is not better. ") +
             "Bars are two standard errors each way, and may hide behind their dots. " +
             "Orange evidence is unreliable, optimised, or only a lower bound."}, items, axis(unit, {grace: "3%"}));
}

/** Rows are evenly spaced, and named by their dates if they have any. */
function timeAxis({rows, label, labels}) {
  const names = new Map(rows.map((row, i) => [row, labels?.[i] ?? row]));
  const every = Math.ceil(rows.length / 8);
  return axis(label ?? "Row", {
    min: rows[0], max: rows.at(-1),
    afterBuildTicks: (scale) => {
      scale.ticks = rows.filter((_, i) => i % every === 0).map((value) => ({value}));
    },
    ticks: {callback: (row) => String(names.get(row)).slice(0, 24)},
  });
}

function overTime(title, caption, series, datasets, y) {
  const tooltip = {callbacks: {title: ([first]) => series.labels?.[series.rows.indexOf(first.raw.x)]}};
  plot({title, caption, wide: true}, datasets, timeAxis(series), y, {tooltip});
}

function paths(series) {
  const {rows, columns, stride} = series;
  const thinned = stride > 1 ? ` One row in ${stride} is drawn.` : "";
  const thin = {borderWidth: 1.2};
  if (series.of === "volatility") {
    overTime("Volatility", "The median under q, with its band." + thinned, series,
             [line("Volatility", points(rows, columns.volatility), BLUE, thin),
              ...band("", rows, columns.low, columns.high, BLUE)], axis("Standard deviation", {min: 0}));
    return;
  }
  const sets = [];
  for (let j = 1; `p${j}` in columns; ++j) {
    sets.push(line(`Regime ${j}`, points(rows, columns[`p${j}`]), COLOURS[j - 1] + "bb",
                   {borderWidth: 0, pointRadius: 0, fill: j === 1 ? "origin" : "-1"}));
  }
  overTime("Regimes", "Each row's probabilities, stacked. Regime 1 is the calmest." + thinned, series,
           sets, axis("Probability", {min: 0, max: 1, stacked: true}));
}

const PAGES = {
  fit(fit) {
    const evidence = fit.log_evidence;
    verdict(`${evidenceName(evidence)} ${nats(evidence)} nats (method: ${evidence.method}); ` +
            `ELBO ${nats(fit.elbo)}.` +
            (fit.converged ? "" : " The fit did not converge."), evidence.reliable && fit.converged);
    if (report.series) paths(report.series);
    posterior("The posterior", fit);
    climb(fit);
    boundAgainstK(report.curve ?? twoBounds(fit), evidence);
    search();
  },

  compare({models, reliable, notes}) {
    const best = models.find((m) => m.rank === 1);
    const claim = notes.length > 0 ? `${best.model} has the highest figure. ${notes.join(" ")}` :
        `${best.model} is best, with probability ${best.probability.toFixed(3)}.`;
    verdict(claim + (best.too_close_to.length > 0 ? " It is too close to another to call." : ""),
            reliable);
    ranking(models, true, best.observations.bayes_factor ? "Log Bayes factor" : undefined);
    intervals({title: "Leave-one-out", wide: true, caption: "Each model's figure less the best " +
               "one, with two standard errors of the paired differences each way."},
              models.filter((m) => m.loo_difference).sort((a, b) => a.rank - b.rank).map((m) => ({
                name: m.model, value: m.loo_difference.value, spread: 2 * m.loo_difference.se,
                doubtful: !m.loo.reliable})), axis("Nats"));
    posterior("The best model's posterior", best);
    climb(best);
    search();
  },

  predict({rows, coverage, reliable}) {
    verdict(`Predictions for ${rows} rows.`, reliable);
    if (report.predicted) predictedRows(report.predicted, coverage);
  },

  sweep(sweep) {
    verdict(`${sweep.evaluated} models, of which ${sweep.failed} failed.`, sweep.reliable);
    ranking(sweep.models, sweep.ranked, sweep.bayes_factors ? "Log Bayes factor" : undefined);
    const terms = Object.entries(sweep.inclusion)
        .map(([name, p]) => ({name, value: p.value, spread: 2 * p.se}));
    intervals({title: "Inclusion probabilities", caption: "Bars are two standard errors each way."},
              terms.sort((a, b) => b.value - a.value), axis("Probability", {min: 0, max: 1}));
    moments("Averaged coefficients", sweep.coefficients);
  },

  estimate({bound, curve}) {
    verdict(`${bound.name} ${nats(bound)} nats.${bound.biased ? " It is biased." : ""}`, bound.reliable);
    if (!boundAgainstK(curve)) estimates("--curve shows each K.", {[bound.name]: bound});
  },

  weights(summary) {
    verdict(`Log evidence ${nats(summary.log_evidence)} nats.`, summary.log_evidence.reliable);
    if (boundAgainstK(twoBounds(summary), summary.log_evidence)) return;
    estimates("A bound of minus infinity is left out.",
              {[`K = ${summary.iw_bound.k}`]: summary.iw_bound, "Log evidence": summary.log_evidence});
  },

  variance({rows}) {
    const shapes = {iid: "circle", antithetic: "triangle", rqmc: "rect"};
    const gradients = [...new Set(rows.map((r) => r.gradient))];
    const logarithmic = (text) => axis(text, {type: "logarithmic", ticks: {
      maxTicksLimit: 7, callback: (value) => Number(value.toPrecision(2)).toExponential()}});
    for (const k of new Set(rows.map((r) => r.k))) {
      const own = (gradient) => rows.filter((r) => r.k === k && r.gradient === gradient && r.variance > 0);
      const sets = gradients.map((gradient, i) => dots(
          gradient, own(gradient).map((r) => ({x: r.seconds, y: r.variance, row: r})), COLOURS[i],
          {pointRadius: 6, clip: 8, pointStyle: own(gradient).map((r) => shapes[r.sampling])}));
      const label = ({raw: {row}}) =>
          `${row.gradient}, ${row.sampling}: variance × seconds = ${row.cost.toPrecision(2)}`;
      plot({title: `Variance against cost, K = ${k}`, height: 360, caption:
            "Lower left is better. ● independent, ▲ antithetic and ■ Sobol draws. " +
            "An estimator with no variance is left out."},
           sets.filter((set) => set.data.length > 0), logarithmic("Seconds for one estimate"),
           logarithmic("Variance of the gradient"), {tooltip: {callbacks: {label}}});
    }
  },

  score({rows, alarms, unreliable, threshold}) {
    verdict(`${alarms} of ${rows} rows raise an alarm. ${unreliable} scores rest on too few draws.`,
            unreliable === 0);
    const series = report.series;
    if (series.rows.length === 0) return;
    const all = points(series.rows, series.columns.score);
    const caption = "-log p(x): higher is stranger." +
        (series.stride > 1 ? ` Each dot is the highest of ${series.stride} rows.` : "");
    const sizes = all.map((p) => p.y);
    const wild = Math.min(threshold, ...sizes) > 0 && Math.max(...sizes) > 50 * threshold;
    overTime("Anomaly scores", caption, series,
             [level("Threshold", threshold, series.rows, GREEN),
              dots("Alarm", all.filter((p) => p.y > threshold), ORANGE, {pointRadius: 3, clip: 6}),
              dots("Ordinary", all.filter((p) => p.y <= threshold), BLUE + "99")],
             axis("Nats", {type: wild ? "logarithmic" : "linear"}));
  },
};

const heading = `cuelbo ${report.name}${report.result.model ? ": " + report.result.model : ""}`;
document.title = document.querySelector("h1").textContent = heading;
document.getElementById("printed").textContent = report.text;
for (const warning of report.warnings) element(document.getElementById("warnings"), "li", warning);
for (const [name, value] of Object.entries(report.record)) {
  element(document.getElementById("record"), "dt", name);
  element(document.getElementById("record"), "dd", value);
}
PAGES[report.name](report.result);
