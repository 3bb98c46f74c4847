// A line over time, shaded where no server served, with a mark for each event.
import { update } from "./dom.js";
import { clock } from "./format.js";

const MARGIN = { left: 44, right: 4, top: 8, bottom: 18 };
const SPAN_MS_MIN = 60000;

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// The next of 1, 2, 4, 6, 8 and 10 times a power of ten.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// The runs of neighbouring points that pass the test.
function runsOf(points, passes) {
  const runs = [[]];
  for (const point of points) {
    if (passes(point)) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

function drawCurve(points, { x, y }) {
  const left = x(points[0].at);
  const line = points.map((point) => `L${x(point.at)} ${y(point.value)}`).join("");
  return [
    shape("path", { class: "area", d: `M${left} ${y(0)}${line}V${y(0)}Z` }),
    shape("path", { class: "curve", d: `M${left} ${y(points[0].value)}${line}` }),
  ];
}

function drawOutage(points, { x, y }) {
  const [left, right] = [x(points[0].at) - 2, x(points.at(-1).at) + 2];
  return shape("path", { class: "outage", d: `M${left} ${MARGIN.top}H${right}V${y(0)}H${left}Z` });
}

function drawMark(event, { x, y }) {
  const mark = shape("path", { class: "mark", d: `M${x(event.at_ms)} ${y(0)}V6l-3 -5h6l-3 5` });
  mark.append(shape("title", {}, `${clock(event.at_ms)} ${event.text}`));
  return mark;
}

// `points` are {at, value, served}, oldest first; a value may be null. The scale reaches `least`.
export function plot(figure, points, events, format, least) {
  const svg = figure.querySelector("svg");
  const { width, height } = svg.getBoundingClientRect();
  const end = points.at(-1).at;
  const start = Math.min(points[0].at, end - SPAN_MS_MIN);
  const ceiling = roundUp(Math.max(least, ...points.map((point) => point.value || 0)));
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const x = (at) => left + ((at - start) / (end - start)) * (right - left);
  const y = (value) => bottom - (value / ceiling) * (bottom - MARGIN.top);

  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  update(svg, [
    ...[0, ceiling / 2, ceiling].flatMap((value) => [
      shape("line", { class: "rule", x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    shape("text", { x: left, y: height - 2 }, clock(start)),
    shape("text", { x: right, y: height - 2, "text-anchor": "end" }, clock(end)),
    ...runsOf(points, (point) => point.value !== null).flatMap((run) => drawCurve(run, { x, y })),
    ...runsOf(points, (point) => !point.served).map((run) => drawOutage(run, { x, y })),
    ...events.filter((event) => event.at_ms >= start).map((event) => drawMark(event, { x, y })),
  ]);
  const latest = points.at(-1).value;
  figure.querySelector("figcaption span").textContent = latest === null ? "unavailable" : format(latest);
  svg.setAttribute("aria-label", figure.querySelector("figcaption").textContent);
}
