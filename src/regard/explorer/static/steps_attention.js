// The steps within attention. Each takes the place, and gives a title, a formula, two sentences and figures.
import {
  attend,
  attentionName,
  headOutput,
  headMatrix,
  hiddenKeys,
  isBiased,
  isCausal,
  isMuted,
  keyStack,
} from "./attention.js";
import { array, facts, sourceOf, traced } from "./data.js";
import { html, quoted } from "./dom.js";
import { figure } from "./figure.js";
import { heatmap } from "./heatmap.js";
import { ledger } from "./ledger.js";
import { counted, mixed, range, ranked, times, total, written } from "./numbers.js";
import { config, state, update, vectors } from "./state.js";
import { affine } from "./steps_layer.js";
import { onOneScale } from "./vectors.js";

const TERMS = 5; // of the weighted sum that are spelt out
const EVERY_QUERY = "The same for all: a row for each query, a column for each key";

function inHead(place) {
  const [name, stages, keys] = [attentionName(place), attend(place), facts[keyStack(place)].labels];
  const key = state.key ?? ranked(stages.weights)[0];
  const column = (title, values, part) => ({
    title,
    values,
    decimals: 2,
    source: part && sourceOf(`${name}.${part}`, place.head, place.token),
  });
  const table = (title, ...columns) =>
    figure(title, ledger({ heading: "key", rows: keys, columns, chosen: key, choose: (key) => update({ key }) }));
  return { name, keys, key, column, table, word: quoted(place.word), ...stages };
}

function projections(place) {
  const { name, word, keys, key } = inHead(place);
  const cross = place.kind === "cross_attention";
  const [read, other, from] = cross ? [key, quoted(keys[key]), "m"] : [place.token, word, "x"];
  const rows = [
    traced(`x, for ${word}`, place.input, place.token),
    cross && traced(`m, for ${other}`, "encoder.output", read),
    { ...traced(`query of ${word}`, `${name}.query`, place.head, place.token), result: true },
    { ...traced(`key of ${other}`, `${name}.key`, place.head, read), result: true },
    { ...traced(`value of ${other}`, `${name}.value`, place.head, read), result: true },
  ];
  return {
    title: "Query, key and value",
    formula: [`q = ${affine("x", "Q")}`, `k = ${affine(from, "K")}`, `v = ${affine(from, "V")}`],
    text: [
      cross
        ? `The query comes from ${word}, which is working out what to write after it, but the keys and values come from the encoder’s output, m.`
        : `Attention has ${counted(place.heads, "head")} side by side, and in each, three learned matrices turn the ${config.d_model} numbers of ${word} into three vectors of ${place.d_k}.`,
      "A query is what a token looks for, a key is what it can be found by, and a value is what it hands over.",
    ],
    figures: [vectors(`The vectors in head ${place.head}`, rows)],
  };
}

function dotProducts(place) {
  const { name, word, keys, key, scores, column, table } = inHead(place);
  const query = traced(`query of ${word}`, `${name}.query`, place.head, place.token);
  const found = traced(`× key of ${quoted(keys[key])}`, `${name}.key`, place.head, key);
  const products = {
    label: `products, ${written(scores[key])} in all`,
    result: true,
    values: Array.from(query.values, (q, at) => q * found.values[at]),
  };
  const options = keys.map((text, index) => html("option", { selected: index === key }, text));
  const onchange = ({ target }) => update({ key: target.selectedIndex });
  return {
    title: "Dot products",
    formula: ["s_{j} = q · k_{j}"],
    text: [
      `The query of ${word} is multiplied with the key at each place j, number by number, and the ${place.d_k} products are added up.`,
      `The score is high where the two point the same way, and here it is highest for ${quoted(keys[ranked(scores)[0]])}.`,
    ],
    figures: [
      table("One score for each key", column("q · k", scores, "scores")),
      html("label", { class: "aside" }, "Spell out the score of ", html("select", { id: "key", onchange }, options)),
      vectors("One dot product", [query, found, products]),
    ],
  };
}

function scaling(place) {
  const { scores, divided, bias, biased, column, table } = inHead(place);
  const [divides, root] = [config.scale_scores, Number(Math.sqrt(place.d_k).toFixed(2))];
  const division = divides
    ? `A sum of ${place.d_k} products can be large, so each score is divided by √${place.d_k}, which is ${root}.`
    : `The paper divides by √${place.d_k} here, but this model doesn’t: its weights have learned the scale.`;
  const rest = bias
    ? "It then adds a learned bias for the distance from the query’s place, i, to the key’s, j, which tells this head about word order."
    : divides
      ? "Otherwise the softmax would give nearly all the weight to one key, and training would be very slow."
      : "So the scores go on as they are.";
  const columns = [
    column("q · k", scores, "scores"),
    divides && column(`÷ ${root}`, divided),
    bias && column("bias", bias),
    bias && column("sum", biased),
  ];
  return {
    title: divides
      ? `Divide by the root of the key’s size${bias ? ", and add a bias" : ""}`
      : `No division${bias ? ", but a bias for distance" : ""}`,
    formula: [`s_{j} = q · k_{j}${divides ? " / √d_{k}" : ""}${bias ? " + bias(j − i)" : ""}`],
    text: [division, rest],
    figures: [table("The scores, adjusted", ...columns)],
  };
}

function masking(place) {
  const { word, biased, scaled, column, table } = inHead(place);
  const hides = hiddenKeys(place).length > 0;
  const reasons = [isCausal(place) && "j > i", hides && "j is hidden"].filter(Boolean);
  const text = isCausal(place)
    ? `A decoder writes from left to right, so ${word}, at place i = ${place.token}, may not look at any later place j${hides ? ", nor at what this run hides" : ""}.`
    : hides
      ? "This run hides some of the text’s tokens from all others."
      : `The whole ${config.decoder ? "source" : "text"} is known from the start, so ${word} may look at all of it.`;
  return {
    title: reasons.length ? "The mask" : "Nothing to mask",
    formula: [reasons.length ? `s_{j} = −∞  if ${reasons.join(" or ")}` : "s_{j} stays, for every j"],
    text: [
      text,
      `A masked score ${reasons.length ? "becomes" : "would become"} minus infinity, which the softmax turns into a weight of exactly zero.`,
    ],
    figures: [
      table("The scores, masked", column("before", biased), column("after", scaled, "scaled")),
      reasons.length > 0 && figure(EVERY_QUERY, heatmap({ ...headMatrix(place, "scaled"), gentle: true })),
    ],
  };
}

function weighing(place) {
  const { word, keys, scaled, weights, column, table } = inHead(place);
  const best = ranked(weights)[0];
  const lowered = scaled.map((score) => score - scaled[best]);
  const powers = lowered.map(Math.exp);
  const columns = [
    column("score", scaled, "scaled"),
    column("− max", lowered),
    { ...column("exp", powers), decimals: 3 },
    { ...column("weight", weights, "weights"), decimals: 3 },
  ];
  return {
    title: "Softmax",
    formula: ["a_{j} = exp(s_{j} − max s) / Σ_{n} exp(s_{n} − max s)"],
    text: [
      `Taking away the highest score keeps the numbers small, the exponential leaves none below zero, and dividing by their sum, ${written(total(powers), 3)}, makes them add up to one.`,
      `These are the attention weights: in this head, ${word} gives ${written(100 * weights[best], 0)}% of its attention to ${quoted(keys[best])}.`,
    ],
    figures: [table("From scores to weights", ...columns), figure(EVERY_QUERY, heatmap(headMatrix(place, "weights")))],
  };
}

function weightedSum(place) {
  const { name, word, keys, weights } = inHead(place);
  const [values, order] = [array(`${name}.value`)[place.head], ranked(weights).filter((key) => weights[key] > 0)];
  const rest = order.slice(TERMS);
  const terms = order.slice(0, TERMS).map((key) => ({
    label: `${written(weights[key], 3)} × value of ${quoted(keys[key])}`,
    values: times(values[key], weights[key]),
  }));
  if (rest.length)
    terms.push({
      label: `+ ${counted(rest.length, "smaller term")}`,
      values: mixed(
        rest.map((key) => weights[key]),
        rest.map((key) => values[key]),
      ),
    });
  const sum = { label: `head ${place.head}${isMuted(place) ? ", muted" : ""}`, result: true, ...headOutput(place) };
  return {
    title: "The weighted sum",
    formula: [isMuted(place) ? "head = 0" : "head = Σ_{j} a_{j} v_{j}"],
    text: [
      "Each token’s value is multiplied by its weight, and the results are added up.",
      isMuted(place)
        ? "This head is muted, so zeros go on in place of the sum."
        : `Such sums are the only way in which other tokens reach ${word}.`,
    ],
    figures: [vectors("The values, weighted", onOneScale([...terms, sum]))],
  };
}

function concatenation(place) {
  const heads = range(place.heads).map((head) => ({
    label: `head ${head}${isMuted({ ...place, head }) ? ", muted" : ""}`,
    ...headOutput({ ...place, head }),
  }));
  const output = { ...traced("joined and projected", `${attentionName(place)}.output`, place.token), result: true };
  return {
    title: "Concatenate the heads, and project",
    formula: [`output = ${affine(`Concat(head_{0}, …, head_{${place.heads - 1}})`, "O")}`],
    text: [
      `Each head has done the same with its own matrices, and their results are laid end to end: ${place.heads} × ${place.d_k} numbers.`,
      `One more matrix mixes them into the ${config.d_model} numbers that attention adds to ${quoted(place.word)}.`,
    ],
    figures: [vectors("Every head’s result", [...onOneScale(heads), output])],
  };
}

export const attentionSteps = (kind) => ({
  "Q, K, V": projections,
  "Dot products": dotProducts,
  [isBiased({ kind }) ? "Scale and bias" : "Scale"]: scaling,
  Mask: masking,
  Softmax: weighing,
  "Weighted sum": weightedSum,
  Concatenate: concatenation,
});
