// The page for one word in two sentences.
import { array, facts } from "./data.js";
import { choices, formula, html, masthead, quoted, svg } from "./dom.js";
import { drawAtEachWidth, figure, refill } from "./figure.js";
import { heatmap } from "./heatmap.js";
import { ledger } from "./ledger.js";
import { label, numeral, rule } from "./marks.js";
import { peak, range, ranked, written } from "./numbers.js";
import { vectorFigure } from "./vectors.js";

const cosines = Array.from(array("cosines")); // the static vector's, then each layer's
const pulls = facts.uses.map((_, side) => array(`pulls.${side}`));
const theWord = quoted(facts.word);
const ORDINALS = ["first", "second"];
const view = { layer: ranked(cosines.slice(1).map((cosine, layer) => cosines[layer] - cosine))[0], from: 0 };

function change(changes) {
  Object.assign(view, changes);
  drawMeanings();
}

/** Two lines, as far apart as the angle between the two vectors. */
function parting(room) {
  const angles = cosines.map((cosine) => Math.acos(Math.min(cosine, 1)));
  const [left, middle, reach] = [46, 118, 88 / Math.max(...angles, 0.5)];
  const pitch = (room - left - 26) / (cosines.length - 1);
  const every = Math.ceil(40 / pitch);
  const point = (stage, side) => [left + stage * pitch, middle + (side ? 1 : -1) * angles[stage] * reach];
  const branch = (side) => [
    svg("path", { d: `M${angles.map((_, stage) => point(stage, side)).join("L")}`, class: `branch side-${side}` }),
    angles.map((_, stage) =>
      svg("circle", {
        cx: point(stage, side)[0],
        cy: point(stage, side)[1],
        r: 4,
        class: side ? "negative" : "positive",
      }),
    ),
    label(
      `in the ${ORDINALS[side]} sentence`,
      room - 22,
      middle + (side ? 106 : -106),
      `end small ${side ? "negative" : "positive"}`,
    ),
  ];
  const band = (stage) => ({
    x: left + stage * pitch - Math.min(pitch / 2, 24),
    y: 22,
    width: Math.min(pitch, 48),
    height: 266,
    rx: 6,
  });
  const column = (cosine, stage) => [
    stage % every === 0 && [
      label(stage ? stage - 1 : "static", left + stage * pitch, 254, "middle small quiet"),
      numeral(cosine, 2, left + stage * pitch, 276, undefined, "middle strong"),
    ],
    stage > 0 && svg("rect", { ...band(stage), class: "target", onclick: () => change({ layer: stage - 1 }) }),
  ];
  const parts = [
    svg("rect", { ...band(view.layer + 1), class: "ground" }),
    rule(left - 24, 240, room - left + 24),
    [0, 1].map(branch),
    cosines.map(column),
  ];
  return { width: room, height: 290, parts };
}

const vectorsAt = (title, stage) =>
  vectorFigure(
    `${title}: cosine ${written(cosines[stage], 3)}`,
    array("vectors")[stage].map((values, side) => ({ label: `${ORDINALS[side]} sentence`, values })),
    { from: view.from, move: (from) => change({ from }) },
  );

const sentenceOf = ({ text }, side) => html("p", { class: `sentence side-${side}`, dir: "auto" }, text);

function pullsIn(use, side) {
  const { words, place } = use;
  const layers = pulls[side].map((_, layer) => `layer ${layer}`);
  const limit = peak(pulls.flat().map(peak));
  const columns = [{ title: "pull", values: pulls[side][view.layer], decimals: 3 }];
  return html(
    "div",
    {},
    sentenceOf(use, side),
    figure(
      `Pulls in the ${ORDINALS[side]} sentence`,
      heatmap({
        values: pulls[side],
        rows: layers,
        columns: words,
        limit,
        chosen: view.layer,
        choose: (layer) => change({ layer }),
      }),
    ),
    figure(`In layer ${view.layer}`, ledger({ heading: "word", rows: words, columns, chosen: place })),
  );
}

/** Over all layers, and leaving out the word itself and the model's markers. */
function strongestPull({ words, place }, side) {
  const sums = words.map((_, word) => pulls[side].reduce((sum, row) => sum + row[word], 0));
  const best = ranked(sums).find((word) => word !== place && /^[\p{L}\p{N}]/u.test(words[word]) && sums[word] > 0);
  return best === undefined ? "none" : quoted(words[best]);
}

function drawMeanings() {
  const [first, second] = facts.uses.map((use) => use.tokens.map(quoted).join(" + "));
  const start = facts.same
    ? `Both sentences hand the model the very same vector for ${theWord}, made from ${first}.`
    : `The sentences spell ${theWord} with different tokens, ${first} against ${second} (a leading space counts), so its vectors differ from the start.`;
  const causal =
    facts.stack === "decoder" ? " This model reads from left to right, so only earlier words can pull." : "";
  refill(
    document.getElementById("page"),
    masthead(facts.model, `${theWord}, in two sentences`),
    html(
      "main",
      {},
      html(
        "section",
        {},
        html("div", { class: "pair" }, facts.uses.map(sentenceOf)),
        html(
          "p",
          { class: "prose" },
          `${start} Its place and the words around it then change it, and after the last layer the cosine between the two is ${written(cosines.at(-1), 2)}.`,
        ),
        figure("The angle between the two vectors, and its cosine, after each layer", parting),
        choices("layer", range(cosines.length - 1), view.layer, (layer) => change({ layer }), "numbered"),
        vectorsAt("Going in", 0),
        vectorsAt(`After layer ${view.layer}`, view.layer + 1),
      ),
      html(
        "section",
        {},
        html("h2", {}, "Which words pulled each away"),
        formula("pull_{j} = Σ_{heads} a_{j} (v_{j} − head_{other}) W_{O} · u / |x|"),
        html(
          "p",
          { class: "prose" },
          "A word’s pull is what attention takes from it, beyond what the same head gives in the other sentence, along the direction u in which the two vectors differ, as a share of the vector’s length. ",
          `Of the words around ${theWord}, over all layers, ${strongestPull(facts.uses[0], 0)} pulls hardest in the first sentence, and ${strongestPull(facts.uses[1], 1)} in the second.${causal}`,
        ),
        html("div", { class: "pair" }, facts.uses.map(pullsIn)),
      ),
    ),
  );
}

drawAtEachWidth(drawMeanings);
