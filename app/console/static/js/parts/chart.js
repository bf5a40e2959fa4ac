// A small line chart of a range query's result.

import { fill, h, svg } from "../lib/dom.js";

const MOST_SERIES = 6;
const SIZE = 1000;

const number = (value) => {
  if (!Number.isFinite(value)) return "no value";
  const size = Math.abs(value);
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : size >= 1e4 ? "compact" : "standard";
  return value.toLocaleString(undefined, { notation, maximumSignificantDigits: 3 });
};

/** Null for any other text: a tool can print what it likes. */
function readRange(text) {
  try {
    const { type, series, series_total, query } = JSON.parse(text);
    const lines = series.slice(0, MOST_SERIES).map(({ labels, points }) => ({
      labels: Object.entries(labels),
      points: new Map(points.filter(([time]) => Number.isFinite(time))),
    }));
    const times = [...new Set(lines.flatMap(({ points }) => [...points.keys()]))].sort((a, b) => a - b);
    const values = lines.flatMap(({ points }) => [...points.values()]).filter(Number.isFinite);
    return type === "prometheus_range" && values.length ? { lines, times, values, series_total, query } : null;
  } catch {
    return null;
  }
}

/** Round bounds that hold the values and zero, so that a small wobble does not look like a cliff. */
function bounds(values) {
  const roundUp = (value) => {
    if (value <= 0) return 0;
    const unit = 10 ** Math.floor(Math.log10(value));
    return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value * (1 - 1e-9));
  };
  const low = 0 - roundUp(-values.reduce((a, b) => Math.min(a, b)));
  const high = roundUp(values.reduce((a, b) => Math.max(a, b)));
  return [low, high > low ? high : 1];
}

/** Only the labels that tell the series apart, if any do. */
function nameOf(line, lines) {
  const shared = ([name, value]) => lines.every(({ labels }) => labels.some(([n, v]) => n === name && v === value));
  const telling = lines.length > 1 ? line.labels.filter((label) => !shared(label)) : line.labels;
  return telling.map(([name, value]) => (name === "__name__" ? value : `${name}=${value}`)).join(" ") || "value";
}

export function rangeChart(text) {
  const range = readRange(text);
  if (!range) return null;
  const { lines, times } = range;
  const [low, high] = bounds(range.values);
  const seconds = times.at(-1) - times[0];
  const x = (time) => (seconds ? ((time - times[0]) / seconds) * SIZE : SIZE / 2);
  const y = (value) => ((high - value) / (high - low)) * SIZE;
  const clock = (time) =>
    new Date(time * 1000).toLocaleString(undefined, {
      ...(seconds > 86400 && { month: "short", day: "numeric" }),
      ...{ hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
      ...(seconds < 600 && { second: "2-digit" }),
    });

  function outline({ points }) {
    let penDown = false;
    const strokes = [...points].map(([time, value]) => {
      const move = penDown ? "L" : "M";
      penDown = Number.isFinite(value);
      // "h0" draws a dot, for a point that stands alone between two gaps.
      return penDown ? `${move}${x(time).toFixed(1)} ${y(value).toFixed(1)}h0` : "";
    });
    return strokes.join("");
  }

  const cursor = svg("path", { class: "cursor" });
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: [0, SIZE / 2, SIZE].map((level) => `M0 ${level}H${SIZE}`).join("") }),
    cursor,
    lines.map((line, index) => svg("path", { class: `line series-${index}`, d: outline(line) })).reverse(),
  );
  const legend = h("figcaption", { "aria-live": "polite" });
  let chosen;

  function choose(index) {
    chosen = Math.max(0, Math.min(times.length - 1, index));
    const time = times[chosen];
    cursor.setAttribute("d", `M${x(time)} 0V${SIZE}`);
    const entry = (line, n) =>
      h(`span.key.series-${n}`, null, nameOf(line, lines), " ", h("b", null, number(line.points.get(time))));
    const leftOut = range.series_total > lines.length && `${lines.length} of ${range.series_total} series`;
    fill(legend, h("span", null, `At ${clock(time)}`), lines.map(entry), leftOut && h("span", null, leftOut));
  }

  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const distance = (time) => Math.abs(x(time) - ((event.clientX - box.left) / box.width) * SIZE);
    choose(times.reduce((best, time, index) => (distance(time) < distance(times[best]) ? index : best), 0));
  });
  plot.addEventListener("pointerleave", () => choose(Infinity));
  const onkeydown = ({ key }) => choose(chosen + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));
  choose(Infinity);

  const axis = (selector, labels) =>
    h(
      selector,
      { "aria-hidden": "true" },
      labels.map((text) => h("span", null, text)),
    );
  return h(
    "figure.chart",
    { tabindex: 0, onkeydown, "aria-label": `Chart of ${range.query}. Arrow keys move through time.` },
    axis("div.values", [high, (high + low) / 2, low].map(number)),
    plot,
    axis("div.times", [times[0], times[0] + seconds / 2, times.at(-1)].map(clock)),
    legend,
  );
}
