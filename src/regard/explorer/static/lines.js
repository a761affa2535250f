// Attention as lines from each query to the keys that it reads.
import { svg } from "./dom.js";
import { clipped, label, numeral, widest } from "./marks.js";
import { range, ranked } from "./numbers.js";

export const MOST_LINES = 48;

/** Of a long text, only the queries around the chosen one are drawn, and the keys that it reads most. */
export const attentionLines =
  ({ values, rows, columns, chosen, choose, source }) =>
  (room) => {
    const first = Math.max(0, Math.min(chosen - MOST_LINES / 2, rows.length - MOST_LINES));
    const queries = range(rows.length).slice(first, first + MOST_LINES);
    const keys = ranked(values[chosen])
      .slice(0, MOST_LINES)
      .sort((a, b) => a - b);
    const most = Math.max(queries.length, keys.length);
    const [width, height] = [Math.min(room, 460), most * (most > 16 ? 19 : 30)];
    const [left, right] = [widest(rows, width / 4) + 12, width - widest(columns, width / 4) - 56];
    const level = (shown, token) => ((shown.indexOf(token) + 0.5) * height) / shown.length;

    const thread = (row, column) => {
      const [from, to, middle] = [level(queries, row), level(keys, column), (left + right) / 2];
      const weight = values[row][column];
      return svg("path", {
        d: `M${left} ${from}C${middle} ${from} ${middle} ${to} ${right} ${to}`,
        class: row === chosen ? "thread chosen" : "thread",
        "stroke-width": 0.6 + 5 * weight,
        "stroke-opacity": Math.sqrt(weight) * (row === chosen ? 1 : 0.35),
      });
    };
    const fan = (row, least) =>
      keys.filter((column) => values[row][column] > least).map((column) => thread(row, column));
    const query = (row) => {
      const kind = `end pointer ${row === chosen ? "chosen" : ""}`;
      return label(clipped(rows[row], left - 12), left - 10, level(queries, row), kind, { onclick: () => choose(row) });
    };
    const key = (column) => {
      const [weight, y] = [values[chosen][column], level(keys, column)];
      return [
        label(clipped(columns[column], width - right - 56), right + 10, y),
        numeral(weight, 2, width - 2, y, source(chosen)(column), weight < 0.05 ? "end small faint" : "end small"),
      ];
    };
    const others = queries.map((row) => row !== chosen && fan(row, 0.04));
    return { width, height, parts: [others, fan(chosen, 0.003), queries.map(query), keys.map(key)] };
  };
