// A run without some heads, tokens or positions, against the intact one.
import { array, facts } from "./data.js";
import { html, quoted } from "./dom.js";
import { figure } from "./figure.js";
import { heatmap } from "./heatmap.js";
import { ledger } from "./ledger.js";
import { counted, range } from "./numbers.js";
import { config, stacks } from "./state.js";

export const removals = [
  facts.muted.length > 0 &&
    `${facts.muted.length > 3 ? counted(facts.muted.length, "head") : facts.muted.join(", ")} muted`,
  facts.hidden.length > 0 && `${facts.hidden.map((place) => quoted(facts[stacks[0]].labels[place])).join(", ")} hidden`,
  !facts.positions && "no positions",
].filter(Boolean);

function movement(stack) {
  const rows = range(config[stack].layers).map((layer) => `layer ${layer}`);
  const map = heatmap({ values: array(`${stack}.moved`), rows, columns: facts[stack].labels });
  return figure(`How far each vector in the ${stack} moved, as a share of its length`, map);
}

function chances() {
  const expected = (run) => run.flatMap((candidates) => candidates.filter((each) => each.expected));
  const [before, after] = [facts.intact, facts.predictions].map((run) => expected(run).map((each) => each.chance));
  const rows = (config.decoder ? facts.following : facts.encoder.labels).map((text, place) => {
    const [was, is] = [facts.intact[place][0], facts.predictions[place][0]];
    return was.id === is.id || is.expected ? text : `${text} → ${is.label}`;
  });
  const columns = [
    { title: "intact", values: before, decimals: 3 },
    { title: "now", values: after, decimals: 3 },
    { title: "change", values: after.map((chance, place) => chance - before[place]), decimals: 3 },
  ];
  return (
    rows.length > 0 &&
    figure("Each token’s probability, and → any new favourite", ledger({ heading: "token", rows, columns }))
  );
}

export const changesView = () =>
  html(
    "main",
    {},
    html("h2", {}, "What changed"),
    html(
      "p",
      { class: "prose" },
      `The model ran twice on the same tokens: once intact, and once with ${removals.join(" and ")}. All other views show the second run.`,
    ),
    html("div", { class: "pair" }, html("div", {}, stacks.map(movement)), html("div", {}, facts.intact && chances())),
  );
