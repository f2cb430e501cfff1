// Charts that set a posterior beside the data.
"use strict";

const percent = (share) => `${Number((100 * share).toPrecision(6))}%`;

function fittedCurve(fit) {
  const name = fit.is_share ? `${fit.response}, as a share` : fit.response;
  const data = dots("Observed", points(fit.x, fit.y), "#3b485699",
                    {clip: 4, pointRadius: fit.y.length > 300 ? 2 : 3});
  const some = fit.y.length < fit.rows ? ` ${fit.y.length} of the ${fit.rows} rows are drawn.` : "";
  const frame = {title: "The fit and the data", wide: true, height: 380};
  if (!fit.along) {
    const ends = [Math.min(...fit.x), Math.max(...fit.x)];
    plot({...frame, caption: "Each row against its fitted value." + some},
         [data, line("Equal", points(ends, ends), BLUE, {pointRadius: 0})], axis("Fitted"), axis(name));
    return;
  }
  const share = percent(fit.coverage);
  const held = fit.held.length === 0 ? "" :
      ` The curve is for ${fit.held.join(", ")}, while the points have values of their own.`;
  plot({...frame, caption: "The posterior mean of the response's mean." + held + some},
       [line("Fitted", points(fit.grid, fit.fitted), BLUE), data,
        ...band(`${share} for the mean`, fit.grid, fit.low, fit.high, BLUE, "55"),
        ...fit.is_share ? [] :
            band(`${share} for a new observation`, fit.grid, fit.y_low, fit.y_high, BLUE, "1c")],
       axis(fit.along, {min: fit.grid[0], max: fit.grid.at(-1), ticks: {includeBounds: false}}),
       axis(name));
}

function predictiveCheck({response, observed, simulated}) {
  const shares = observed.map((_, i) => (i + 0.5) / observed.length);
  const steps = (label, values, colour, borderWidth) =>
      line(label, points(values, shares).filter((p) => p.x !== null), colour,
           {borderWidth, pointRadius: 0});
  plot({title: "A posterior predictive check", caption: "The data should look like one of the " +
        "data sets that the posterior simulates for the same rows."},
       [steps("Observed", observed, ORANGE, 2.5),
        ...simulated.map((values, i) => steps(i === 0 ? "Simulated" : "", values, BLUE + "44", 1))],
       axis(response), axis("Share of rows at or below", {min: 0, max: 1}));
}

function influentialRows({row, influence, rows, influential}) {
  const named = new Set(influential);
  const all = points(row, influence);
  const caption = "How far the posterior moves when a row is left out." +
      (named.size > 0 ? ` Rows that move it far: ${influential.slice(0, 10).join(", ")}.` : "") +
      (row.length < rows ? ` The highest ${row.length} of ${rows} are drawn.` : "");
  plot({title: "Each row's influence", caption},
       [dots("", all.filter((p) => named.has(p.x)), ORANGE, {pointRadius: 4, clip: 6}),
        dots("", all.filter((p) => !named.has(p.x)), BLUE + "99", {clip: 4})],
       axis("Row", {ticks: {precision: 0}}), axis("Nats", {min: 0}));
}

function coefficients(title, {summary, coverage, draws_reliable: reliable}) {
  // At zero in every column, an intercept is often far enough out to flatten the other bars.
  const shown = summary.filter((s) => s.name !== "(Intercept)" || summary.length === 1);
  const items = shown.map((s) => ({...s, value: s.median, doubtful: !reliable}));
  intervals({title, caption: `The median, and the central ${percent(coverage)} of the posterior, ` +
             "in the data's own units." + (reliable ? "" : " These intervals are not reliable.") +
             (shown.length < summary.length ? " The intercept is in the printed table." : "")},
            items, axis("Value"));
}

function predictedRows({row, fitted, low, high, y_low: yLow, y_high: yHigh}, coverage) {
  const order = fitted.map((_, i) => i).sort((a, b) => fitted[a] - fitted[b]);
  const [xs, sorted] = [order.map((_, i) => i + 1), (values) => order.map((i) => values[i])];
  const share = percent(coverage);
  plot({title: "The predictions", wide: true, height: 380,
        caption: `${order.length} rows, in the order of their fitted values.`},
       [line("Fitted", points(xs, sorted(fitted)), BLUE, {clip: 6}),
        ...band(`${share} for the mean`, xs, sorted(low), sorted(high), BLUE, "55"),
        ...band(`${share} for a new observation`, xs, sorted(yLow), sorted(yHigh), BLUE, "1c")],
       axis("Rank", {ticks: {precision: 0}}), axis("Response"),
       {tooltip: {callbacks: {title: ([first]) => `Row ${row[order[first.raw.x - 1]]}`}}});
}
