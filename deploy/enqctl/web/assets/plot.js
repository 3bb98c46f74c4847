// A line over time. Where a value is null no server served, and the plot is shaded.

const MARGIN = { left: 44, right: 4, top: 8, bottom: 18 };
const SPAN_MS_MIN = 60_000;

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

// Splits the points into runs that are all known or all unknown.
function runsOf(points) {
  const runs = [];
  for (const point of points) {
    const known = point.value !== null;
    if (runs.at(-1)?.known !== known) runs.push({ known, points: [] });
    runs.at(-1).points.push(point);
  }
  return runs;
}

function drawRun({ known, points }, x, y, ceiling) {
  const [left, right] = [x(points[0].at), x(points.at(-1).at)];
  if (!known) {
    const height = y(0) - y(ceiling);
    return [shape("rect", { class: "outage", x: left - 2, width: right - left + 4, y: y(ceiling), height })];
  }
  const line = points.map((point) => `L${x(point.at)} ${y(point.value)}`).join("");
  return [
    shape("path", { class: "area", d: `M${left} ${y(0)}${line}V${y(0)}Z` }),
    shape("path", { class: "curve", d: `M${left} ${y(points[0].value)}${line}` }),
  ];
}

// `points` are {at, value}, oldest first. The scale reaches `least` or more.
export function plot(figure, points, format, least) {
  if (points.length === 0) return;
  const svg = figure.querySelector("svg");
  const { width, height } = svg.getBoundingClientRect();
  const end = points.at(-1).at;
  const start = Math.min(points[0].at, end - SPAN_MS_MIN);
  const ceiling = roundUp(Math.max(least, ...points.map((point) => point.value ?? 0)));
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const x = (at) => left + ((at - start) / (end - start)) * (right - left);
  const y = (value) => bottom - (value / ceiling) * (bottom - MARGIN.top);
  const clock = (at) => new Date(at).toLocaleTimeString("en-GB");

  svg.replaceChildren(
    ...[0, ceiling / 2, ceiling].flatMap((value) => [
      shape("line", { class: "rule", x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    shape("text", { x: left, y: height - 2 }, clock(start)),
    shape("text", { x: right, y: height - 2, "text-anchor": "end" }, clock(end)),
    ...runsOf(points).flatMap((run) => drawRun(run, x, y, ceiling)),
  );
  const latest = points.at(-1).value;
  figure.querySelector("output").textContent = latest === null ? "unavailable" : format(latest);
  svg.setAttribute("aria-label", figure.querySelector("figcaption").textContent);
}
