// The steps that work on one token alone: adding, normalising and the feed-forward network.
import { array, traced } from "./data.js";
import { quoted } from "./dom.js";
import { written } from "./numbers.js";
import { config, vectors } from "./state.js";

const centred = config.norm === "layer";
export const normName = centred ? "LayerNorm" : "RMSNorm";
export const activationName = { relu: "ReLU", gelu: "GELU", gelu_tanh: "GELU", swish: "Swish" }[config.activation];

export const affine = (input, name) => `${input} W_{${name}}${config.biases ? ` + b_{${name}}` : ""}`;

const ACTIVATIONS = {
  relu: "ReLU(z) = max(0, z)",
  gelu: "GELU(z) = z (1 + erf(z / √2)) / 2",
  gelu_tanh: "GELU(z) = z (1 + tanh(√(2/π) (z + 0.044715 z^{3}))) / 2",
  swish: "Swish(z) = z / (1 + exp(−z))",
};

/** The norm called `name`, applied to the array called `input`. */
function normalising(name, input, token) {
  const [average, variance] = array(`${input}.moments`)[token];
  const [centre, square] = centred ? [average, variance] : [0, variance + average ** 2];
  const spread = Math.sqrt(square + config.norm_epsilon);
  const values = Array.from(array(input)[token], (value) => (value - centre) / spread);
  return {
    formula: centred ? "LayerNorm(z) = γ (z − μ) / σ + β" : "RMSNorm(z) = γ z / √mean(z^{2})",
    text: centred
      ? `LayerNorm takes away the mean of the ${config.d_model} numbers (${written(centre)}), divides by their standard deviation (${written(spread)}), and applies a learned gain and shift.`
      : `RMSNorm divides the ${config.d_model} numbers by their root mean square (${written(spread)}) and applies a learned gain, with no centring and no shift.`,
    rows: [
      { label: centred ? "minus μ, over σ" : "over the root mean square", values },
      { label: "× gain γ", values: array(`${name}.weight`) },
      centred && { label: "+ shift β", values: array(`${name}.bias`) },
      { ...traced("normalised", name, token), result: true },
    ],
  };
}

const sublayerName = ({ kind }) => (kind === "feed_forward" ? "FeedForward" : "Attention");

const residualRows = ({ stack, layer, kind, token, residual }) => [
  traced("x, from before", residual, token),
  traced(
    `+ ${kind === "feed_forward" ? "feed-forward" : "attention"}’s output`,
    `${stack}.${layer}.${kind}.output`,
    token,
  ),
  { ...traced("sum", `${stack}.${layer}.${kind}.sum`, token), result: true },
];

const residualText = ({ word }) =>
  `The result is added to what ${quoted(word)} had before, so a layer only has to learn a correction.`;

export function addAndNorm(place) {
  const name = `${place.stack}.${place.layer}.${place.kind}`;
  const norm = normalising(`${name}.norm`, `${name}.sum`, place.token);
  return {
    title: "Add & Norm",
    formula: [`x ← ${normName}(x + ${sublayerName(place)}(x))`, norm.formula],
    text: [residualText(place), norm.text],
    figures: [vectors("The sum, normalised", [...residualRows(place), ...norm.rows])],
  };
}

export const addAlone = (place) => ({
  title: "Add",
  formula: [`x ← x + ${sublayerName(place)}(${normName}(x))`],
  text: [
    residualText(place),
    "The paper would normalise the sum, but this model leaves it as it is, so its numbers may grow from layer to layer.",
  ],
  figures: [vectors("The residual connection", residualRows(place))],
});

/** `why` is the first sentence. */
export function normAlone(name, input, token, why) {
  const norm = normalising(name, input, token);
  const figures = [vectors("The vector, normalised", [traced("z, coming in", input, token), ...norm.rows])];
  return { title: normName, formula: [norm.formula], text: [why, norm.text], figures };
}

export function feedForward({ stack, layer, token, word, input, d_ff }) {
  const name = `${stack}.${layer}.feed_forward`;
  const active = array(`${name}.hidden.positives`)[token];
  const hidden = `${activationName}(${affine("x", 1)})${config.gated ? ` ⊙ (${affine("x", "G")})` : ""}`;
  const rows = [
    traced("x, coming in", input, token),
    { ...traced(`widened to ${d_ff}`, `${name}.hidden`, token), result: true },
    traced(`after ${activationName}`, `${name}.activated`, token),
    config.gated && traced("× gate", `${name}.gate`, token),
    config.gated && traced("gated", `${name}.gated`, token),
    { ...traced(`narrowed to ${config.d_model}`, `${name}.output`, token), result: true },
  ];
  return {
    title: config.gated ? "Gated feed-forward" : "Feed-forward",
    formula: [`h = ${hidden}`, `output = ${affine("h", 2)}`, ACTIVATIONS[config.activation]],
    text: [
      `Now ${quoted(word)} is on its own: one matrix widens it to ${d_ff} numbers, of which ${active} are above zero.`,
      `${activationName} ${config.activation === "relu" ? "sets the others to zero" : "damps the others"}, ${config.gated ? "a second widening multiplies each as a gate, " : ""}and another matrix brings it back to ${config.d_model}.`,
    ],
    figures: [vectors("Through the network", rows)],
  };
}
