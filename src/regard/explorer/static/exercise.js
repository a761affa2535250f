// A section of the lesson: some text, numbers to edit, and figures that follow them.
import { formula, html, typeset } from "./dom.js";
import { figure, refill } from "./figure.js";
import { heatmap } from "./heatmap.js";
import { dot, mixed, range, softmax, times } from "./numbers.js";

// A box of type "number" would drop the comma of 0,5, unless the browser's language writes one.
const NUMBER = String.raw`\s*[\-−]?(\d{1,3}([.,]\d*)?|[.,]\d+)\s*`;
const parsed = (text) => Number(text.replace(",", ".").replace("−", "-"));

/** Edits `values` in place. While a cell holds no number, its last one stands. */
export function editable(name, values, rows = []) {
  const cell = (row, down) => (value, across) => {
    const oninput = ({ target }) => target.validity.valid && (row[across] = parsed(target.value));
    const label = `${name.replace(/[_{}]/g, "")}, ${rows[down] ?? down}, ${across}`;
    return html("td", {}, html("input", { pattern: NUMBER, required: "", value, oninput, "aria-label": label }));
  };
  const line = (row, down) =>
    html("tr", {}, rows[down] && html("th", { scope: "row" }, rows[down]), row.map(cell(row, down)));
  return html("table", {}, html("caption", {}, typeset(name)), values.map(line));
}

/** `results()` is called again after any input, and after a "redraw" event. Not after "change", which comes as a
 * box is left, and so would replace a button in the middle of a click. */
export function exercise({ id, title, equations, text, inputs, results }) {
  const shown = html("div");
  const section = html(
    "section",
    { id },
    html("h2", {}, title),
    equations && formula(...equations),
    html("p", { class: "prose" }, text.join(" ")),
    html("div", { class: "inputs" }, inputs),
    shown,
  );
  for (const event of ["input", "redraw"]) section.addEventListener(event, () => refill(shown, results()));
  return section;
}

export const abreast = (...figures) => html("div", { class: "abreast" }, figures);

export const matrix = (title, values, rows, columns = range(values[0].length).map(String)) =>
  figure(title, heatmap({ values, rows, columns, largest: 64, gentle: true }));

export const product = (rows, weights) => rows.map((row) => mixed(row, weights));

export function toyAttention(queries, keys, values, scale = 1 / Math.sqrt(keys[0].length)) {
  const scores = queries.map((query) => keys.map((key) => dot(query, key)));
  const scaled = scores.map((row) => times(row, scale));
  const weights = scaled.map(softmax);
  return { scores, scaled, weights, output: product(weights, values) };
}
