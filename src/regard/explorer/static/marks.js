// What drawings are made of: labels, numbers and shaded cells.
import { svg } from "./dom.js";
import { written } from "./numbers.js";

const LEVELS = 24;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `600 14px ${getComputedStyle(document.body).fontFamily}`;

export const widest = (texts, most) =>
  Math.min(most, Math.ceil(Math.max(...texts.map((text) => ruler.measureText(text).width))));

export function clipped(text, room) {
  if (ruler.measureText(text).width <= room) return text;
  const letters = [...text].slice(0, room);
  while (letters.length > 1 && ruler.measureText(`${letters.join("")}…`).width > room) letters.pop();
  return `${letters.join("")}…`;
}

export const label = (text, x, y, kind = "", attributes = {}) =>
  svg("text", { x, y, class: kind, ...attributes }, text);

export const numeral = (value, decimals, x, y, source, kind = "") =>
  label(written(value, decimals), x, y, `number ${kind}`, { "data-source": source });

export function pointedAt({ target, clientX, clientY }) {
  const { left, top } = target.closest("svg").getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

export const rule = (x, y, width) => svg("path", { d: `M${x} ${y + 0.5}h${width}`, class: "rule" });

/** A grid of cells, blue above zero and orange below. One path for each shade keeps a large grid quick. */
export function shades(rows, { x = 0, y = 0, width, height, limit, strength = 1 }) {
  const paths = new Map();
  rows.forEach((row, down) =>
    row.forEach((value, across) => {
      const level = Math.round(LEVELS * Math.max(-1, Math.min(1, value / limit)));
      if (level && Number.isFinite(value)) paths.set(level, `${paths.get(level) ?? ""}M${across} ${down}h1v1h-1z`);
    }),
  );
  const path = ([level, d]) =>
    svg("path", {
      d,
      class: level > 0 ? "positive" : "negative",
      "fill-opacity": (strength * Math.abs(level)) / LEVELS,
    });
  const transform = `translate(${x} ${y}) scale(${width / rows[0].length} ${height / rows.length})`;
  const ground = svg("rect", { width: rows[0].length, height: rows.length, class: "ground" });
  return svg("g", { transform, "shape-rendering": "crispEdges" }, ground, [...paths].map(path));
}
