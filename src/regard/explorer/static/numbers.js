// The little arithmetic that the page does itself, and how it writes numbers.

export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const total = (values) => values.reduce((sum, value) => sum + value, 0);
export const mean = (values) => total(values) / values.length;
export const plus = (a, b) => a.map((value, index) => value + b[index]);
export const times = (values, factor) => Array.from(values, (value) => value * factor);
export const transposed = (rows) => range(rows[0].length).map((column) => rows.map((row) => row[column]));
export const ranked = (values) => range(values.length).sort((a, b) => values[b] - values[a]);

/** The largest finite magnitude. */
export const peak = (values) =>
  values.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most), 0);

export function dot(a, b) {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += a[index] * b[index];
  return sum;
}

export const mixed = (weights, rows) =>
  range(rows[0].length).map((column) => rows.reduce((sum, row, index) => sum + weights[index] * row[column], 0));

export function softmax(scores) {
  const most = Math.max(...scores);
  const powers = scores.map((score) => Math.exp(score - most));
  return times(powers, 1 / total(powers));
}

/** As many as give the largest value about three digits. */
export const decimalsFor = (values) => [1000, 100, 1].filter((step) => peak(values) < step).length;

/** Rounded twice, so that two ways to the same sum never differ in the last digit. */
export const written = (value, decimals = decimalsFor([value])) =>
  Number(value.toPrecision(12))
    .toFixed(decimals)
    .replace(/^-(?=[0.]*$)/, "")
    .replace("-", "−")
    .replace("Infinity", "∞");

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
