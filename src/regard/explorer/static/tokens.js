// Drawings of all the tokens at once, with the chosen one marked.
import { array, facts } from "./data.js";
import { svg } from "./dom.js";
import { clipped, label, shades, widest } from "./marks.js";
import { peak } from "./numbers.js";
import { pick } from "./state.js";

export const tokenCards =
  ({ stack, token }, count) =>
  (room) => {
    const { labels, pieces, ids } = facts[stack];
    let [x, y] = [1, 1];
    const card = (text, index) => {
      const width = Math.max(64, 1.25 * widest([text, pieces[index]], 160) + 22);
      if (x + width > room) [x, y] = [1, y + 92];
      x += width + 8;
      return svg(
        "g",
        { transform: `translate(${x - width - 8} ${y})`, class: "pointer", onclick: () => pick({ token: index }) },
        svg("rect", { width, height: 82, rx: 7, class: index === token ? "card chosen" : "card" }),
        label(clipped(text, 160), width / 2, 26, "middle large"),
        label(clipped(pieces[index], 160), width / 2, 49, "middle small quiet"),
        label(ids[index], width / 2, 67, "middle small strong"),
        label(index, 6, 10, "tiny faint"),
      );
    };
    const parts = labels.slice(0, count).map(card);
    return { width: room, height: y + 84, parts };
  };

/** A strip of dimensions for each token. */
export const strips =
  (name, { tokens, token }) =>
  (room) => {
    const [values, left, pitch] = [array(name), widest(tokens, room / 3) + 12, tokens.length > 16 ? 17 : 24];
    const [width, height] = [room - left - 2, tokens.length * pitch];
    const parts = [
      shades(values, { x: left, y: 1, width, height, limit: peak(values[token]) || 1 }),
      tokens.map((text, row) =>
        label(clipped(text, left - 12), left - 10, 1 + (row + 0.5) * pitch, row === token ? "end chosen" : "end"),
      ),
      svg("rect", { x: left, y: 1 + token * pitch, width, height: pitch, class: "outline" }),
    ];
    return { width: room, height: height + 2, parts };
  };
