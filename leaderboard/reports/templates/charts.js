// The charts of one task. Entrants' text reaches the page only as text, never as markup.

// The shapes of matplotlib's markers "os^Dv<>PX", which the pictures use.
const MARKERS = [
  "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  "M-3.5-3.5h7v7h-7z",
  "M0-5l4.5 8h-9z",
  "M0-5l5 5-5 5-5-5z",
  "M0 5l4.5-8h-9z",
  "M-5 0l8-4.5v9z",
  "M5 0l-8-4.5v9z",
  "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
  "M-4.5-2.5l2-2 2.5 2.5 2.5-2.5 2 2-2.5 2.5 2.5 2.5-2 2-2.5-2.5-2.5 2.5-2-2 2.5-2.5z",
];
const LINE_WIDTH = 2;

const finalRegret = (line) => line.mean.at(-1);
const label = (entry) => (entry.reference ? `${entry.name} (reference)` : entry.name);

// A regret over four times the median would flatten the others on a linear scale.
function outlierLimit(series) {
  const regrets = series.map(finalRegret).sort((a, b) => a - b);
  const median = regrets[Math.floor((regrets.length - 1) / 2)];
  return median > 0 ? 4 * median : Infinity;
}

// Writes a value with the decimals that give `like` three significant digits.
function figures(value, like = value) {
  const needed = like ? 2 - Math.floor(Math.log10(Math.abs(like))) : 0;
  const decimals = Math.min(Math.max(needed, 0), 20);
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function add(parent, tag, attributes = {}, text = "") {
  const isDrawing = tag === "svg" || parent instanceof SVGElement;
  const node = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Returns about `count` round numbers that span low to high.
function linearTicks(low, high, count) {
  const roughStep = (high - low || 1) / count;
  const power = 10 ** Math.floor(Math.log10(roughStep));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= roughStep);
  const first = Math.floor(low / step);
  const last = Math.max(first + 1, Math.ceil(high / step - 1e-9));
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high) {
  const first = Math.floor(Math.log10(low)) - 1;
  const last = Math.ceil(Math.log10(high)) + 1;
  const factors = last - first > 6 ? [1] : [1, 2, 5];
  const decades = Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
  const ticks = decades.flatMap((power) => factors.map((factor) => factor * power));
  const below = ticks.findLastIndex((tick) => tick < low);
  const above = ticks.findIndex((tick) => tick > high);
  return ticks.slice(below, above + 1);
}

// Returns a line's values at the upper (1) or lower (-1) edge of its band.
const edge = (line, side) => line.mean.map((mean, i) => mean + side * (line.margin?.[i] ?? 0));

// Draws the axes, and returns the functions that turn a round and a regret into pixels.
function drawAxes(svg, { series, log, rounds }) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, top, bottom] = [46, width - 20, 12, height - 36];
  const means = series.flatMap((line) => line.mean);
  const positive = means.filter((mean) => mean > 0);
  const highest = Math.max(0, ...series.flatMap((line) => edge(line, 1)));
  const isLog = log && positive.length > 0;
  const ticks = isLog ? logTicks(Math.min(...positive), highest) : linearTicks(Math.min(0, ...means), highest, 6);
  const lowest = ticks[0];
  const rise = (regret) => (isLog ? Math.log(regret / lowest) : regret - lowest);
  const x = (round) => left + ((right - left) * round) / rounds.at(-1);
  const y = (regret) => bottom - ((bottom - top) * rise(Math.max(regret, lowest))) / rise(ticks.at(-1));

  const notation = ticks.at(-1) - lowest < 0.01 ? "scientific" : "compact";
  const short = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 3 });
  for (const tick of ticks) {
    add(svg, "line", { x1: left, x2: right, y1: y(tick), y2: y(tick), stroke: "#e0e0e0" });
    add(svg, "text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, short.format(tick));
  }
  for (const tick of linearTicks(0, rounds.at(-1), 5)) {
    if (tick > rounds.at(-1)) break;
    add(svg, "text", { x: x(tick), y: bottom + 17, "text-anchor": "middle" }, tick.toLocaleString("en"));
  }
  add(svg, "text", { x: (left + right) / 2, y: height - 3, "text-anchor": "middle" }, "round");
  return { x, y, top, bottom, isLog };
}

function drawLine(parent, line, points, markers) {
  add(parent, "polyline", {
    points: points.join(" "),
    fill: "none",
    stroke: line.colour,
    "stroke-width": LINE_WIDTH,
    "stroke-dasharray": line.dashes.map((length) => length * LINE_WIDTH).join(" "),
  });
  for (const point of markers) {
    add(parent, "path", { d: MARKERS[line.marker], fill: line.colour, transform: `translate(${point})` });
  }
}

function drawCurves(now) {
  const svg = byId("curves");
  svg.replaceChildren();
  const axes = drawAxes(svg, now);
  const origin = axes.isLog ? [] : [[axes.x(0), axes.y(0)]];
  for (const line of now.series) {
    const points = (values) => values.map((value, i) => [axes.x(line.rounds[i]), axes.y(value)]);
    const group = add(svg, "g", { "data-entry": line.name });
    if (line.margin) {
      const band = [...origin, ...points(edge(line, 1)), ...points(edge(line, -1)).reverse()];
      add(group, "polygon", { points: band.join(" "), fill: line.colour, opacity: 0.15 });
    }
    const curve = points(line.mean);
    drawLine(group, line, [...origin, ...curve], curve.filter((_, i) => i % 2));
  }
  nameOverlaps(now.series, axes.y);
  drawCursor(svg, axes, now);
}

// Says which curves are drawn within a line's width of one another all the way.
function nameOverlaps(series, y) {
  const overlap = (a, b) => a.mean.every((mean, i) => Math.abs(y(mean) - y(b.mean[i])) < LINE_WIDTH);
  const groups = [];
  for (const line of series) {
    const group = groups.find((lines) => lines.some((other) => overlap(line, other)));
    if (group) group.push(line);
    else groups.push([line]);
  }
  const list = new Intl.ListFormat("en-GB");
  byId("overlaps").textContent = groups
    .filter((lines) => lines.length > 1)
    .map((lines) => `The curves of ${list.format(lines.map(label))} overlap, and hide one another.`)
    .join(" ");
}

// The slider, a click and a tap choose the round. A pointer that passes over only previews another.
function drawCursor(svg, { x, top, bottom }, { series, rounds, round }) {
  const upright = { y1: top, y2: bottom, stroke: "#555" };
  add(svg, "line", { ...upright, x1: x(round), x2: x(round) });
  const previewLine = add(svg, "line", { ...upright, "stroke-dasharray": "2 3" });

  function read(shown) {
    previewLine.setAttribute("x1", x(shown));
    previewLine.setAttribute("x2", x(shown));
    byId("readout").textContent =
      shown === round ? `Values at round ${round}` : `Preview of round ${shown}; click to choose it`;
    drawLegend(series, shown);
  }

  function nearestRound(event) {
    const left = svg.getBoundingClientRect().x;
    const distances = rounds.map((t) => Math.abs(left + x(t) - event.clientX));
    return rounds[distances.indexOf(Math.min(...distances))];
  }

  svg.onclick = (event) => go({ round: nearestRound(event) });
  svg.onpointermove = (event) => {
    if (event.pointerType !== "touch") read(nearestRound(event));
  };
  svg.onpointerleave = () => read(round);
  const slider = byId("round");
  slider.max = rounds.length - 1;
  slider.value = rounds.indexOf(round);
  slider.ariaValueText = round;
  slider.oninput = () => go({ round: rounds[slider.value] });
  byId("at").textContent = round;
  read(round);
}

function valueAt(line, round) {
  const i = line.rounds.indexOf(round);
  if (i < 0) return "";
  const mean = figures(line.mean[i]);
  return line.margin ? `${mean} ± ${figures(line.margin[i], line.mean[i])}` : mean;
}

// The legend is in the order of the curves' ends. Pointing at a name fades the other curves.
function drawLegend(series, round) {
  const legend = byId("legend");
  legend.replaceChildren(series.length ? "" : "No ticked entry ran this task.");
  for (const line of series.toSorted((a, b) => finalRegret(b) - finalRegret(a))) {
    const row = add(legend, "div");
    drawLine(add(row, "svg", { width: 40, height: 14 }), line, [[0, 7], [40, 7]], [[20, 7]]);
    add(row, "span", { class: "name" }, label(line));
    add(row, "span", { class: "value" }, valueAt(line, round));
    row.onpointerenter = () => fadeCurves((name) => name !== line.name);
    row.onpointerleave = () => fadeCurves(() => false);
  }
}

function fadeCurves(isFaded) {
  for (const group of every("#curves g")) group.classList.toggle("faint", isFaded(group.dataset.entry));
}

// A row of bars for each entry, since many have the same traffic and would cover one another as points.
function drawTraffic({ series, traffic }) {
  const mostTraffic = Math.max(...series.map((line) => line[traffic]));
  const mostRegret = Math.min(Math.max(...series.map(finalRegret)), outlierLimit(series));
  byId("bars").replaceChildren();
  for (const line of series.toSorted((a, b) => a[traffic] - b[traffic])) {
    const row = add(byId("bars"), "div", { class: "bars", style: `--colour: ${line.colour}` });
    add(row, "span", { class: "name" }, label(line));
    const sent = line.silent ? "reads none" : Math.round(line[traffic]).toLocaleString("en");
    drawBar(row, line[traffic], mostTraffic, sent);
    drawBar(row, finalRegret(line), mostRegret, figures(finalRegret(line)));
  }
}

function drawBar(row, value, most, text) {
  const length = value > 0 ? Math.min(value / most, 1) : 0;
  const cell = add(row, "span", { class: "cell" });
  add(cell, "span", { class: value > most ? "bar cut" : "bar", style: `--length: ${length}` });
  add(cell, "span", { class: "value" }, text);
}
