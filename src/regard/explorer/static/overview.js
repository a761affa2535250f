// All layers and heads at a glance, the chosen head in full, and the alignment of a translation.
import { attentionTitle, headMatrix, isMuted, keyStack } from "./attention.js";
import { array, facts } from "./data.js";
import { button, choices, html, quoted, svg } from "./dom.js";
import { figure } from "./figure.js";
import { heatmap } from "./heatmap.js";
import { MOST_LINES, attentionLines } from "./lines.js";
import { label, shades } from "./marks.js";
import { peak, range } from "./numbers.js";
import { attentionKinds, route } from "./route.js";
import { here, pick, pickers, stacks, state, update } from "./state.js";
import { goTo } from "./walk.js";

const sites = stacks.flatMap((stack) => attentionKinds(stack).map((kind) => ({ stack, kind })));
const sheets = new Map(); // of small maps, which stay the same from click to click

const smallMaps = (place) => (room) => {
  const { stack, kind, layers, heads } = place;
  const [left, top] = [48, 22];
  const pitch = Math.min(84, Math.floor((room - left) / heads));
  const side = pitch - (pitch > 30 ? 5 : 2);
  const corner = (layer, head) => ({ x: left + head * pitch, y: top + layer * pitch, width: side, height: side });
  const row = (layer) =>
    array(`${stack}.${layer}.${kind}.weights.thumbnails`).map((values, head) => {
      const muted = isMuted({ stack, layer, kind, head });
      return [
        shades(values, { ...corner(layer, head), limit: peak(values.map(peak)), strength: muted ? 0.2 : 1 }),
        svg("rect", {
          ...corner(layer, head),
          class: "target",
          onclick: () => pick({ layer, head }),
          "data-source": `layer ${layer}, head ${head}${muted ? ", muted" : ""}`,
        }),
      ];
    });
  const name = `${stack} ${kind} ${room}`;
  if (!sheets.has(name)) sheets.set(name, range(layers).map(row));
  const parts = [
    range(heads).map((head) =>
      label(pitch > 50 ? `head ${head}` : head, left + head * pitch + side / 2, 10, "middle tiny quiet"),
    ),
    range(layers).map((layer) => label(`layer ${layer}`, 0, top + layer * pitch + side / 2, "tiny quiet")),
    sheets.get(name),
    svg("rect", { ...corner(place.layer, place.head), rx: 1, class: "outline" }),
  ];
  return { width: left + heads * pitch, height: top + layers * pitch, parts };
};

export function overview() {
  const place = here();
  const weights = headMatrix(place, "weights");
  const isHere = ({ stack, kind }) => stack === state.stack && kind === state.kind;
  const names = sites.map((site) =>
    site.kind === "cross_attention" ? "decoder to encoder" : `within the ${keyStack(site)}`,
  );
  const follow = () => {
    state.view = 0;
    goTo(route.findIndex(({ block }) => block.tint === "attention" && isHere(block)));
  };
  const lines =
    weights.columns.length > MOST_LINES
      ? `The ${MOST_LINES} keys that ${quoted(place.word)} reads most`
      : "What each token reads in this head";
  const head = `${attentionTitle(place)}, layer ${place.layer}, head ${place.head}`;
  return html(
    "main",
    {},
    sites.length > 1 &&
      choices("attention", names, sites.findIndex(isHere), (index) => update({ ...sites[index], key: null })),
    pickers(),
    html(
      "div",
      { class: "pair uneven" },
      html(
        "div",
        {},
        figure("Every head, each shaded by its own largest weight", smallMaps(place)),
        figure(`${head}: each row’s token reads the columns`, heatmap(weights)),
      ),
      html(
        "div",
        {},
        figure(lines, attentionLines(weights)),
        button("follow", "Follow this head’s numbers", follow, { class: "plain" }),
      ),
    ),
  );
}

export const alignmentView = () =>
  html(
    "main",
    {},
    html("h2", {}, "Which source token each output token comes from"),
    html(
      "p",
      { class: "prose" },
      "Each row is a token of the output, and shows which tokens of the source it most likely stands for. ",
      "Nobody taught the model to align words: this is a blend of its heads’ attention to the source, so take it as a good guess. ",
      "An instruction, a marker or a hidden token is given no share.",
    ),
    figure(
      "Alignment",
      heatmap({ values: array("alignment"), rows: facts.following, columns: facts.encoder.labels, largest: 64 }),
    ),
  );
