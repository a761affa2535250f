// Attention as lines from each query to the keys that it reads.
import { svg } from "./dom.js";
import { clipped, label, numeral, widest } from "./marks.js";

export const attentionLines =
  ({ values, rows, columns, chosen, choose, source }) =>
  (room) => {
    const width = Math.min(room, 460);
    const most = Math.max(rows.length, columns.length);
    const height = most * (most > 16 ? 19 : 30);
    const [left, right] = [widest(rows, width / 4) + 12, width - widest(columns, width / 4) - 56];
    const level = (labels, index) => ((index + 0.5) * height) / labels.length;
    const faintest = Math.max(0.02, most / 800); // a long text's weak lines would be one grey smear

    const fan = (row, kind, least) =>
      values[row].map((weight, column) => {
        if (weight < least) return null;
        const [from, to, middle] = [level(rows, row), level(columns, column), (left + right) / 2];
        const d = `M${left} ${from}C${middle} ${from} ${middle} ${to} ${right} ${to}`;
        return svg("path", {
          d,
          class: kind,
          "stroke-width": 0.6 + 5 * weight,
          "stroke-opacity": Math.sqrt(weight) * (row === chosen ? 1 : 0.35),
        });
      });
    const query = (text, row) =>
      label(clipped(text, left - 12), left - 10, level(rows, row), `end pointer ${row === chosen ? "chosen" : ""}`, {
        onclick: () => choose(row),
      });
    const key = (text, column) => {
      const [weight, y] = [values[chosen][column], level(columns, column)];
      return [
        label(clipped(text, width - right - 56), right + 10, y),
        numeral(weight, 2, width - 2, y, source(chosen)(column), weight < 0.05 ? "end small faint" : "end small"),
      ];
    };
    const others = rows.map((_, row) => row !== chosen && fan(row, "thread", faintest));
    return { width, height, parts: [others, fan(chosen, "thread chosen", 0.003), rows.map(query), columns.map(key)] };
  };
