// Draws a chart as SVG. Python has fitted the axes, so every coordinate is a share of its axis.
const settings = JSON.parse(document.getElementById("settings").textContent);
const FONT_SIZE = 11.5;
const LONGEST_MARGIN_TEXT = 9; // letters; longer labels of horizontal rules go inside the plot
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `${FONT_SIZE}px ${getComputedStyle(document.body).fontFamily}`;

const textWidth = (text) => ruler.measureText(text).width;
const widest = (texts) => Math.max(0, ...texts.map(textWidth));
const point = (x, y) => `${x.toFixed(1)},${y.toFixed(1)}`;

function add(parent, name, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return parent.appendChild(element);
}

function addText(parent, text, x, y, anchor, attributes = {}) {
  const style = { "text-anchor": anchor, "font-size": FONT_SIZE, fill: settings.ink };
  add(parent, "text", { x, y, dy: "0.35em", ...style, ...attributes }).textContent = text;
}

const addSvg = (parent, width, height) =>
  add(parent, "svg", { width, height, viewBox: `0 0 ${width} ${height}` });

function shorten(text, room) {
  if (textWidth(text) <= room) return text;
  const letters = [...text].slice(0, 80);
  while (letters.length && textWidth(`${letters.join("")}…`) > room) letters.pop();
  return `${letters.join("")}…`;
}

// The inverse of _encode in html.py.
function decode(encoded) {
  let value = 0;
  return encoded.map((difference) => (difference === null ? NaN : (value += difference)));
}

// The runs of consecutive indices at which no array has a gap.
function stretches(...arrays) {
  const runs = [[]];
  arrays[0].forEach((_, i) => {
    if (arrays.some((values) => Number.isNaN(values[i]))) runs.push([]);
    else runs.at(-1).push(i);
  });
  return runs.filter((run) => run.length);
}

// The outline of each kind of shape, from arrays of pixels.
const outlines = {
  line: ([x], [y]) => stretches(x, y).map((run) => `M${run.map((i) => point(x[i], y[i])).join("L")}`),
  area: ([x], [low, high]) =>
    stretches(x, low, high).map((run) => {
      const edge = (y) => run.map((i) => point(x[i], y[i]));
      return `M${[...edge(high), ...edge(low).reverse()].join("L")}Z`;
    }),
  whiskers: ([x], [low, high]) =>
    stretches(x, low, high).flat().map((i) => `M${point(x[i], low[i])}L${point(x[i], high[i])}`),
  markers: ([x], [y], { marker }) =>
    stretches(x, y).flat().map((i) => {
      const corners = settings.markers[marker].map(([dx, dy]) => point(x[i] + dx, y[i] - dy));
      return `M${corners.join("L")}Z`;
    }),
  arrows: ([x0, x1], [y0, y1]) =>
    stretches(x0, x1, y0, y1).flat().map((i) => {
      const [dx, dy] = [x1[i] - x0[i], y1[i] - y0[i]];
      const size = Math.min(5, Math.hypot(dx, dy) * 0.6);
      const barb = (turn) => {
        const angle = Math.atan2(dy, dx) + turn;
        return point(x1[i] - size * Math.cos(angle), y1[i] - size * Math.sin(angle));
      };
      const head = point(x1[i], y1[i]);
      return `M${point(x0[i], y0[i])}L${head}M${barb(0.45)}L${head}L${barb(-0.45)}`;
    }),
  rules: ([x], [y], _, box) =>
    (x ?? y).filter(Number.isFinite).map((at) =>
      x ? `M${point(at, box.top)}V${box.bottom}` : `M${point(box.left, at)}H${box.right}`),
};

function addShape(parent, shape, xs, ys, box, halo = false) {
  const d = outlines[shape.kind](xs, ys, shape, box).join("");
  const stroke = { d, fill: "none", "stroke-linejoin": "round" };
  if (halo && shape.kind !== "area") {
    add(parent, "path", { ...stroke, stroke: "#fff", "stroke-width": shape.width + 2.4 });
  }
  const fills = {
    area: { fill: shape.colour, "fill-opacity": shape.fill },
    markers: { fill: shape.fill ? shape.colour : "#fff", "stroke-dasharray": "none" },
  };
  add(parent, "path", {
    ...stroke,
    class: shape.kind,
    stroke: shape.colour,
    "stroke-width": shape.width,
    "stroke-opacity": shape.opacity,
    "stroke-dasharray": settings.dashes[shape.dash].map((n) => n * shape.width).join(" ") || "none",
    ...fills[shape.kind],
  });
}

function colourAt(stops, share) {
  const index = Math.min(Math.floor(share * (stops.length - 1)), stops.length - 2);
  const weight = share * (stops.length - 1) - index;
  const channel = (stop, c) => parseInt(stops[stop].slice(c, c + 2), 16);
  const mix = (c) => Math.round(channel(index, c) * (1 - weight) + channel(index + 1, c) * weight);
  return `rgb(${[1, 3, 5].map(mix)})`;
}

function addCells(parent, cells, x, y) {
  const byShade = new Map();
  decode(cells.shades).forEach((shade, n) => {
    if (Number.isNaN(shade)) return;
    const [i, j] = [n % (x.length - 1), Math.floor(n / (x.length - 1))];
    const cell = `M${x[i]},${y[j]}H${x[i + 1]}V${y[j + 1]}H${x[i]}Z`;
    byShade.set(shade, (byShade.get(shade) ?? "") + cell);
  });
  for (const [shade, d] of byShade) {
    const fill = colourAt(cells.stops, shade / settings.shades);
    add(parent, "path", { class: "cells", d, fill, "shape-rendering": "crispEdges" });
  }
}

// Every tick, or every second, third… if their labels would touch.
function spaced(ticks, toPixel, size) {
  const fits = (kept) =>
    kept.slice(1).every(([at, text], i) =>
      Math.abs(toPixel(at) - toPixel(kept[i][0])) >= (size(text) + size(kept[i][1])) / 2);
  for (let stride = 1; ; stride++) {
    const kept = ticks.filter((_, i) => i % stride === 0);
    if (fits(kept)) return kept;
  }
}

// The labels of the reference lines that stand on one axis ("xs" or "ys") and are in view.
function ruleLabels(shapes, axis) {
  return shapes
    .filter((shape) => shape.kind === "rules" && shape[axis].length)
    .flatMap((shape) => decode(shape[axis][0]).map((at, i) => [at, shape.texts[i], shape.colour]))
    .filter(([at, text]) => text && at >= 0 && at <= settings.steps);
}

// Calls `place` for each label that does not overlap an earlier one.
function placeApart(labels, toPixel, size, place) {
  const taken = [];
  for (const [at, text, colour] of labels) {
    const [centre, half] = [toPixel(at, text), size(text) / 2];
    if (taken.some(([other, room]) => Math.abs(centre - other) < half + room)) continue;
    taken.push([centre, half]);
    place(text, centre, colour);
  }
}

function drawPlot(container, chart, width) {
  const [above, beside] = [ruleLabels(chart.shapes, "xs"), ruleLabels(chart.shapes, "ys")];
  const inMargin = beside.every(([, text]) => text.length <= LONGEST_MARGIN_TEXT);
  const yTicks = chart.yTicks.map(([at, text]) => [at, shorten(text, width * 0.35)]);
  const xTicks = chart.xTicks.map(([at, text]) => [at, shorten(text, 110)]);
  const xRoom = widest(xTicks.map(([, text]) => text));
  const box = {
    left: Math.ceil(widest(yTicks.map(([, text]) => text))) + 14,
    right: width - Math.max(12, inMargin ? widest(beside.map(([, text]) => text)) + 7 : 0),
    top: above.length ? 20 : 8,
  };
  // Names cannot be guessed from their neighbours, so they get more room before any is dropped.
  const upright = chart.xNamed && (xRoom + 6) * xTicks.length > box.right - box.left;
  const rows = chart.yNamed ? Math.min(yTicks.length, 64) : 0;
  box.bottom = box.top + Math.max(Math.round(Math.min(width * 0.58, 330)), 160, rows * 14);
  const toX = (at) => box.left + (at / settings.steps) * (box.right - box.left);
  const toY = (at) => box.bottom - (at / settings.steps) * (box.bottom - box.top);
  const onPage = (x, text) =>
    Math.max(Math.min(x, width - textWidth(text) / 2), textWidth(text) / 2);

  container.replaceChildren();
  const svg = addSvg(container, width, Math.ceil(box.bottom + (upright ? xRoom + 12 : 24)));
  const addRule = (d, stroke) => add(svg, "path", { d, stroke, fill: "none" });
  for (const [at, text] of spaced(xTicks, toX, (t) => (upright ? 12 : textWidth(t) + 6))) {
    const [x, y] = [toX(at), box.bottom + 7];
    if (!chart.cells) addRule(`M${x},${box.top}V${box.bottom}`, settings.grid);
    addRule(`M${x},${box.bottom}v4`, settings.ink);
    if (upright) addText(svg, text, x, y, "end", { transform: `rotate(-90 ${x} ${y})` });
    else addText(svg, text, onPage(x, text), y + 6, "middle", { class: "x-tick" });
  }
  for (const [at, text] of spaced(yTicks, toY, () => 13)) {
    if (!chart.cells) addRule(`M${box.left},${toY(at)}H${box.right}`, settings.grid);
    addRule(`M${box.left},${toY(at)}h-4`, settings.ink);
    addText(svg, text, box.left - 7, toY(at), "end", { class: "y-tick" });
  }
  addRule(`M${box.left},${box.top}V${box.bottom}H${box.right}`, settings.ink);

  // An inner <svg> cuts off what lies outside it. Markers on the very edge need a little more room.
  const addWindow = (slack) => {
    const [x, y] = [box.left - slack, box.top - slack];
    const [width, height] = [box.right + slack - x, box.bottom + slack - y];
    return add(svg, "svg", { x, y, width, height, viewBox: `${x} ${y} ${width} ${height}` });
  };
  if (chart.cells) {
    const { x, y } = chart.cells;
    addCells(addWindow(0), chart.cells, decode(x).map(toX), decode(y).map(toY));
  }
  for (const shape of chart.shapes) {
    const isMarkers = shape.kind === "markers";
    const inView = (at) => (isMarkers && (at < -1 || at > settings.steps + 1) ? NaN : at);
    const pixels = (arrays, to) => arrays.map((values) => decode(values).map(inView).map(to));
    const [xs, ys] = [pixels(shape.xs, toX), pixels(shape.ys, toY)];
    addShape(addWindow(isMarkers ? 7 : 0.5), shape, xs, ys, box, Boolean(chart.cells));
  }

  const halo = { stroke: "#fff", "stroke-width": 3, "paint-order": "stroke" };
  placeApart(above, (at, text) => onPage(toX(at), text), (t) => textWidth(t) + 5, (text, x, fill) =>
    addText(svg, text, x, box.top - 9, "middle", { fill }));
  placeApart(beside, toY, () => 11, (text, y, fill) => {
    if (inMargin) addText(svg, text, box.right + 4, y, "start", { fill });
    else addText(svg, text, box.right - 3, y + (y < box.top + 16 ? 9 : -8), "end", { fill, ...halo });
  });
}

function drawColourBar(parent, cells) {
  const [width, left, length] = [300, 30, 240];
  const svg = addSvg(parent, width, 32);
  const toX = (at) => left + (at / settings.steps) * length;
  for (let x = 0; x < length; x += 3) {
    const fill = colourAt(cells.stops, x / (length - 3));
    add(svg, "path", { d: `M${left + x},2h3v10h-3Z`, fill, "shape-rendering": "crispEdges" });
  }
  // A pointed end says that some values lie beyond the scale.
  cells.beyond.forEach((isBeyond, end) => {
    const d = `M${left + end * length},2l${end ? 9 : -9},5l${end ? -9 : 9},5Z`;
    if (isBeyond) add(svg, "path", { d, fill: colourAt(cells.stops, end) });
  });
  for (const [at, text] of spaced(cells.ticks, toX, (t) => textWidth(t) + 6)) {
    add(svg, "path", { d: `M${toX(at)},12v4`, stroke: settings.ink });
    addText(svg, text, toX(at), 24, "middle");
  }
}

function drawLegend(container, chart) {
  const addEntry = () => container.appendChild(document.createElement("span"));
  const samples = {
    line: [[[1, 29]], [[7, 7]]],
    rules: [[], [[7]]],
    area: [[[3, 27]], [[12, 12], [2, 2]]],
    whiskers: [[[15]], [[0], [14]]],
    markers: [[[15]], [[7]]],
    arrows: [[[5], [25]], [[7], [7]]],
  };
  for (const [label, indices] of chart.legend) {
    const entry = addEntry();
    const svg = addSvg(entry, 30, 14);
    for (const shape of indices.map((index) => chart.shapes[index])) {
      addShape(svg, shape, ...samples[shape.kind], { left: 1, right: 29 });
    }
    entry.append(label);
  }
  if (chart.cells) {
    const entry = addEntry();
    entry.className = "colour-bar";
    entry.append(chart.cells.label);
    drawColourBar(entry, chart.cells);
  }
}
