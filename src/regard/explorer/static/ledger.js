// A row for each token and a column for each stage of a calculation. The last column also gets bars.
import { svg } from "./dom.js";
import { clipped, label, numeral, rule, widest } from "./marks.js";
import { decimalsFor, peak } from "./numbers.js";

/** Columns are {title, values, decimals, source}. */
export const ledger =
  ({ heading, rows, columns: listed, chosen, choose }) =>
  (room) => {
    const columns = listed.filter(Boolean);
    const pitch = rows.length > 16 ? 22 : 28;
    const left = widest([heading, ...rows], room / 3.4) + 14;
    const fair = Math.max(50, room / (columns.length + 3)); // on a phone, this leaves the bars some room
    const cell = Math.min(104, fair, (room - left) / (columns.length + 0.5));
    const start = left + columns.length * cell + 14;
    const { values } = columns.at(-1);
    const [below, above] = [Math.min, Math.max].map((side) => peak(Array.from(values, (value) => side(value, 0))));
    const unit = (room - start - 8) / (below + above || 1);
    const decimals = columns.map((column) => column.decimals ?? decimalsFor(column.values));

    const line = (name, row) => {
      const [y, value] = [30 + (row + 0.5) * pitch, values[row]];
      const number = (column, place) => {
        const kind =
          column.values[row] === -Infinity ? "negative strong" : place === columns.length - 1 ? "strong" : "quiet";
        return numeral(
          column.values[row],
          decimals[place],
          left + (place + 1) * cell,
          y,
          column.source?.(row),
          `end ${kind}`,
        );
      };
      const bar = {
        x: start + (below + Math.min(value, 0)) * unit,
        y: y - 6,
        width: Math.abs(value) * unit,
        height: 12,
        rx: 2,
      };
      return svg(
        "g",
        { onclick: choose && (() => choose(row)), class: choose && "pointer" },
        svg("rect", {
          y: y - pitch / 2,
          width: room,
          height: pitch,
          rx: 4,
          class: row === chosen ? "ground" : "unlit",
        }),
        label(clipped(name, left - 14), 8, y, row === chosen ? "chosen" : ""),
        columns.map(number),
        Number.isFinite(value) && svg("rect", { ...bar, class: value < 0 ? "negative" : "positive" }),
      );
    };
    const titles = columns.map(({ title }, place) => label(title, left + (place + 1) * cell, 12, "end small quiet"));
    const parts = [label(heading, 8, 12, "small quiet"), titles, rule(0, 25, room), rows.map(line)];
    return { width: room, height: 32 + rows.length * pitch, parts };
  };
