// A matrix with a label for each row and column.
import { svg } from "./dom.js";
import { clipped, label, numeral, pointedAt, shades, widest } from "./marks.js";
import { decimalsFor, peak, written } from "./numbers.js";

const LEGIBLE = 14; // pixels from one label to the next

/** `source(row)(column)` says where a number is in the trace, and `choose(row)` answers a click.
 * A `gentle` map is for reading the numbers, with only a tint behind them. */
export const heatmap =
  ({ values, rows, columns, chosen, choose, source, limit, gentle, largest = 52 }) =>
  (room) => {
    const left = widest(rows, room / 3) + 12;
    const longest = widest(columns, 110);
    const upright = longest <= Math.min(largest, (room - left) / columns.length);
    const overhang = upright ? 2 : longest * 0.45;
    const across = Math.min(largest, (room - left - overhang) / columns.length);
    const down = rows.length > 64 ? Math.min(across, LEGIBLE) : Math.max(LEGIBLE, Math.min(across, 36));
    const top = upright || across < LEGIBLE ? 26 : longest * 0.82 + 22;
    const [width, height] = [across * columns.length, down * rows.length];
    limit ||= peak(values.map(peak)) / (across < 6 ? 4 : 1) || 1; // specks need more ink to be seen

    // Where the tokens don't fit, some places are numbered instead.
    const sparse = (pitch, draw) => (text, index) => {
      if (pitch >= LEGIBLE) return draw(text, index);
      return index % (5 * Math.ceil(6 / pitch)) === 0 && draw(String(index), index);
    };
    const rowLabel = (text, row) =>
      label(clipped(text, left - 12), left - 10, top + (row + 0.5) * down, row === chosen ? "end chosen" : "end");
    const columnLabel = (text, column) => {
      const level = upright || across < LEGIBLE || /^\p{P}$/u.test(text); // a tilted comma is hard to read
      const transform = `translate(${left + (column + 0.5) * across} ${top - 12}) rotate(${level ? 0 : -55})`;
      return label(clipped(text, longest), 0, 0, level ? "middle" : "", { transform });
    };
    const cell = (row) => (value, column) => {
      const strength = Number.isFinite(value) ? Math.abs(value) / limit : 0;
      const tone = strength > 0.7 && !gentle ? "inverse" : strength < 0.02 ? "faint" : "";
      const kind = `middle ${tone} ${gentle && across > 44 ? "" : "small"}`;
      return numeral(
        value,
        Math.min(2, decimalsFor([value])),
        left + (column + 0.5) * across,
        top + (row + 0.5) * down,
        source?.(row)(column),
        kind,
      );
    };
    const pointed = (event) => {
      const { x, y } = pointedAt(event);
      return [Math.floor((y - top) / down), Math.floor((x - left) / across)];
    };
    const onclick = (event) => pointed(event)[0] in rows && choose?.(pointed(event)[0]);

    const parts = svg(
      "g",
      { onclick, class: choose && "pointer" },
      shades(values, { x: left, y: top, width, height, limit, strength: gentle ? 0.4 : 1 }),
      rows.map(sparse(down, rowLabel)),
      columns.map(sparse(across, columnLabel)),
      across >= (gentle ? 28 : 34) && rows.length <= 64 && values.map((row, index) => Array.from(row, cell(index))),
      chosen !== undefined && svg("rect", { x: left, y: top + chosen * down, width, height: down, class: "outline" }),
    );
    const describe = (event) => {
      const [row, column] = pointed(event);
      if (!(row in rows && column in columns)) return "";
      return `${rows[row]} → ${columns[column]}   ${written(values[row][column], 3)}   ${source?.(row)(column) ?? ""}`;
    };
    return { width: left + width + overhang, height: top + height + 2, parts, describe };
  };
