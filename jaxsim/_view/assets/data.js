// Reading what `page.py` writes, and the few helpers that every part of a page uses.
"use strict";

const LAYER = { scenery: 0, guides: 1, trails: 2, cords: 3, marks: 5 }; // As `Layer` in drawing.py.
const INK = "#1f2937", MUTED = "#64748b", FAINT = "#eef1f5";
const FONT = 'system-ui, "Segoe UI", "DejaVu Sans", sans-serif';

const NUMBERS = { f4: Float32Array, f8: Float64Array, i2: Int16Array, u2: Uint16Array, u4: Uint32Array };

/** Parses JSON, with each packed array as `{shape, data}`. Equal arrays are one object.
 * `held` has the last text's arrays by their digests, and is left with this one's. */
function parse(text, held = new Map()) {
  const arrays = [], earlier = new Map(held);
  held.clear();
  return JSON.parse(text, (key, value) => {
    if (typeof value?.packed !== "number") return value;
    const array = arrays[value.packed] ??= earlier.get(value.digest) ?? {};
    if (value.digest) held.set(value.digest, array);
    if (!value.kind) return array;
    const letters = atob(value.bytes), bytes = new Uint8Array(letters.length);
    for (let i = 0; i < letters.length; i++) bytes[i] = letters.charCodeAt(i);
    const numbers = new NUMBERS[value.kind](bytes.buffer);
    const data = value.kind === "i2" ? new Float32Array(numbers).map((x) => x / 32767) : numbers;
    return Object.assign(array, { shape: value.shape, data });
  });
}

/** The numbers at these leading indices. An axis of length 1 serves for every index. */
function row(array, ...indices) {
  let start = 0, size = array.data.length;
  indices.forEach((index, axis) => {
    size /= array.shape[axis];
    start += size * Math.min(index, array.shape[axis] - 1);
  });
  return array.data.subarray(start, start + size);
}

/** A body's points, as a list of points in the world. */
function posed(drawing, body, points, frame) {
  const at = row(drawing.position, frame, body), turn = row(drawing.rotation, frame, body);
  const size = at.length, found = [];
  for (let i = 0; i < points.length; i += size) {
    found.push(Array.from(at, (sum, axis) => {
      for (let k = 0; k < size; k++) sum += turn[axis * size + k] * points[i + k];
      return sum;
    }));
  }
  return found;
}

function trailPoints(drawing, trail, frame) {
  const t = drawing.t.data, since = t[frame] - (trail.seconds ?? Infinity), found = [];
  for (let i = frame; i >= 0 && t[i] >= since; i--) found.push(row(drawing.position, i, trail.body));
  return found.filter(isFinitePoint);
}

const isFinitePoint = (point) => point.every(Number.isFinite);
const byId = (id) => document.getElementById(id);

/** An element. Strings among its children stay text: nothing here is ever read as markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/** To so many significant digits. Anything up to `noise` is 0. */
function shown(value, digits = 4, noise = 0) {
  if (!Number.isFinite(value)) return "–";
  if (Math.abs(value) <= noise) return "0";
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  const text = size >= 1e6 || size < 1e-4 ? rounded.toExponential().replace("+", "") : `${rounded}`;
  return text.replaceAll("-", "−");
}

/** About `count` round numbers from `low` to `high`. */
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const first = Math.ceil(low / step), length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

/** The canvas's context, cleared, and measured in the page's pixels. */
function blank(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = pen.lineCap = "round";
  return { pen, width, height };
}

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

/** Text on that `side` of a point, to the right and up, with a pale rim to lift it off lines. */
function write(pen, text, [x, y], side, colour, size = 11) {
  const lines = text.split("\n"), leading = 1.2 * size;
  Object.assign(pen, { font: `${size}px ${FONT}`, fillStyle: colour, textBaseline: "middle" });
  Object.assign(pen, { strokeStyle: "#ffffffb0", lineWidth: 3 });
  pen.textAlign = ["right", "center", "left"][side[0] + 1];
  lines.forEach((line, i) => {
    const level = y + leading * (i + 0.5 - (lines.length * (1 + side[1])) / 2);
    pen.strokeText(line, x, level);
    pen.fillText(line, x, level);
  });
}

/** `onScreen` takes a point of the world to the canvas. */
function writeLabels(pen, drawing, frame, onScreen, size) {
  for (const label of drawing.labels) {
    const point = onScreen(row(label.points, frame));
    const text = label.texts[Math.min(frame, label.texts.length - 1)];
    if (isFinitePoint(point)) write(pen, text, point, label.side, label.colour, size);
  }
}

/** Labels were placed for letters of about 3 dots, a dot being a hundredth of the stage. */
const labelSize = (width, height) => Math.min(Math.max(0.03 * Math.min(height, width / 1.5), 10), 14);
