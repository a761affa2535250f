// What Python put in the page: facts as JSON, and float32 arrays, which are decoded when first asked for.
import { range } from "./numbers.js";

export const facts = JSON.parse(document.getElementById("facts").textContent);

const decoded = new Map();

function decode(name) {
  const element = document.getElementById(name);
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return nested(new Float32Array(bytes.buffer), JSON.parse(element.dataset.shape));
}

function nested(values, [length, ...rest]) {
  if (!rest.length) return values;
  const size = values.length / length;
  return range(length).map((index) => nested(values.subarray(index * size, (index + 1) * size), rest));
}

/** To be indexed as array(name)[head][token][dimension]. */
export function array(name) {
  if (!decoded.has(name)) decoded.set(name, decode(name));
  return decoded.get(name);
}

/** Where in the trace each number of a row is. */
export const sourceOf =
  (name, ...indices) =>
  (last) =>
    `trace["${name}"][${[...indices, last].join(", ")}]`;

/** A row for a figure. */
export const traced = (label, name, ...indices) => ({
  label,
  values: indices.reduce((rows, index) => rows[index], array(name)),
  source: sourceOf(name, ...indices),
});
