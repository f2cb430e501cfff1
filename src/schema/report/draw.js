// Kinds of chart. Users' text reaches the page only through textContent and the canvas.
"use strict";

const COLOURS = ["#1f6fb2", "#c2571a", "#2a7d4f", "#8a4fb0", "#a98500", "#b5385d", "#1b8a94",
                 "#566372", "#6f8f1f", "#7b5235"];
const [BLUE, ORANGE, GREEN] = COLOURS;

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.locale = "en-GB";
Chart.defaults.color = "#3b4856";
Chart.defaults.plugins.legend.labels.boxWidth = 14;
Chart.defaults.plugins.legend.labels.filter = (item) => {
  item.lineWidth = 0;  // A dashed border would fray the key.
  return item.text;
};

function element(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function figure({title, caption, wide = false, height = 270}, config) {
  const frame = element(document.getElementById("charts"), "figure");
  frame.classList.toggle("wide", wide);
  element(frame, "h2", title);
  const box = element(frame, "div");
  box.style.height = `${height}px`;
  const canvas = element(box, "canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", title);
  element(frame, "figcaption", caption);
  new Chart(canvas, config);
}

const axis = (text, more = {}) => ({title: {display: true, text}, ...more});

/** JSON has null where a figure is not finite. */
const points = (xs, ys) => xs.map((x, i) => ({x, y: ys[i]})).filter((p) => p.y !== null);

const line = (label, data, colour, more = {}) => ({
  label, data, showLine: true, borderColor: colour, backgroundColor: colour, borderWidth: 2,
  pointRadius: data.length > 60 ? 0 : 3, pointHitRadius: 4, ...more,
});

const dots = (label, data, colour, more = {}) =>
    line(label, data, colour, {showLine: false, borderWidth: 0, pointRadius: 2, ...more});

const level = (label, y, xs, colour) =>
    line(label, points([xs[0], xs.at(-1)], [y, y]), colour, {borderDash: [6, 4], pointRadius: 0});

const band = (label, xs, low, high, colour, opacity = "33") => [
  line("", points(xs, low), colour, {borderWidth: 0, pointRadius: 0, order: 1}),
  line(label, points(xs, high), colour + opacity,
       {borderWidth: 0, pointRadius: 0, order: 1, fill: "-1"}),
];

function plot(frame, datasets, x, y, plugins = {}) {
  figure(frame, {type: "scatter", data: {datasets}, options: {scales: {x, y}, plugins}});
}

const MOST_BARS = 40;

/** For the caption of a chart that may leave some out. */
const firstOf = (shown, all) => shown < all ? ` The first ${shown} of ${all} are shown.` : "";

/** One bar for each {name, value, doubtful}, with its {low, high} or its spread each way. */
function intervals({title, caption, wide}, all, x) {
  const known = all.filter((item) => item.value !== null);
  const items = known.slice(0, MOST_BARS);
  if (items.length === 0) return;
  caption += firstOf(items.length, known.length);
  const colours = items.map((item) => item.doubtful ? ORANGE : BLUE);
  function shorten(i) {
    // Chart.js gives the names at most half the width, and cuts off what is over.
    const [letters, half] = [[...items[i].name], Math.floor(this.chart.width / 30)];
    return letters.length <= 2 * half ? items[i].name :
        [...letters.slice(0, half), "…", ...letters.slice(1 - half)].join("");
  }
  figure({title, caption, wide, height: 70 + 24 * Math.max(items.length, 2)}, {
    type: "bar",
    data: {
      labels: items.map((_, i) => `${i}`),
      datasets: [
        {type: "line", data: items.map((item) => item.value), showLine: false, pointRadius: 4,
         backgroundColor: colours, borderColor: colours, clip: 8},
        {data: items.map(({value, spread, low = value - spread, high = value + spread}) => [low, high]),
         barThickness: 3, backgroundColor: colours},
      ],
    },
    options: {
      indexAxis: "y",
      scales: {
        x: {beginAtZero: false, ...x},
        y: {ticks: {autoSkip: false, callback: shorten}, grid: {display: false}},
      },
      plugins: {
        legend: {display: false},
        tooltip: {callbacks: {title: ([first]) => items[first.dataIndex].name}},
      },
    },
  });
}
