// Vectors one above the other, like a written sum: a few dimensions as numbers, beside a strip of all that are kept.
import { button, html, svg } from "./dom.js";
import { figure } from "./figure.js";
import { clipped, label, numeral, pointedAt, rule, shades, widest } from "./marks.js";
import { decimalsFor, peak, range } from "./numbers.js";

const CELL = 62;

/** Shades the rows alike, so that they can be compared. Otherwise each goes by its own largest number. */
export function onOneScale(rows) {
  const limit = peak(rows.map((row) => peak(row.values)));
  return rows.map((row) => ({ ...row, limit }));
}

/** Rows are {label, values, source, result, limit}. `lens` is {from, move(from)}: the first dimension in numbers. */
export function vectorFigure(title, listed, lens) {
  const rows = listed.filter(Boolean);
  const length = Math.max(...rows.map((row) => row.values.length));
  const names = rows.map((row) => row.label);
  let count, from;

  function draw(room) {
    const wide = room >= 680;
    const left = wide ? Math.max(170, widest(names, 250) + 16) : 0;
    count = Math.min(length, Math.floor((wide ? (room - left) * 0.62 : room) / CELL));
    from = Math.min(lens.from, length - count);
    const [pitch, indent] = wide ? [34, 0] : [54, 20];
    const strip = { x: left + count * CELL + 24, width: room - left - count * CELL - 26 };
    const height = 24 + rows.length * pitch;

    const line = ({ label: name, values, source, result, limit = peak(values) }, index) => {
      const y = 24 + index * pitch + indent;
      const shown = Array.from(values.slice(from, from + count));
      const decimals = decimalsFor(shown.length ? shown : values);
      const number = (value, place) =>
        numeral(
          value,
          decimals,
          left + (place + 1) * CELL - 8,
          y + 16,
          source?.(from + place),
          result ? "end strong" : "end",
        );
      return [
        result && !rows[index - 1].result && rule(0, y - indent - 2, room),
        label(clipped(name, wide ? left - 16 : room), 0, wide ? y + 16 : y - 8, result ? "strong" : ""),
        shown.length > 0 &&
          shades([shown], { x: left, y: y + 3, width: shown.length * CELL, height: 26, limit, strength: 0.3 }),
        shown.map(number),
        wide &&
          shades([values], { x: strip.x, y: y + 7, width: (strip.width * values.length) / length, height: 18, limit }),
      ];
    };
    const step = strip.width / length;
    const onclick = (event) => lens.move(Math.max(0, Math.round((pointedAt(event).x - strip.x) / step - count / 2)));
    const parts = [
      range(count).map((place) => label(from + place, left + (place + 1) * CELL - 8, 12, "end small faint")),
      rows.map(line),
      wide && [
        label(0, strip.x, 12, "small faint"),
        label(length - 1, room - 2, 12, "end small faint"),
        svg("rect", {
          x: strip.x + from * step,
          y: 26,
          width: count * step,
          height: height - 30,
          rx: 2,
          class: "outline thin",
        }),
        svg("rect", { ...strip, y: 24, height: height - 24, class: "target", onclick }),
      ],
    ];
    return { width: room, height, parts };
  }

  const mover = (sign, arrow, name) =>
    button(`${name} of ${title}`, arrow, () => lens.move(Math.max(0, from + sign * count)), { "aria-label": name });
  const movers = html(
    "span",
    { class: "movers" },
    mover(-1, "‹", "Earlier dimensions"),
    "dimensions",
    mover(1, "›", "Later dimensions"),
  );
  return figure(title, draw, movers);
}
