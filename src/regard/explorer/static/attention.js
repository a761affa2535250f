// One head's attention, computed again from the trace's queries, keys and values.
import { array, facts, sourceOf } from "./data.js";
import { dot, mixed, softmax } from "./numbers.js";
import { config, pick, stacks } from "./state.js";

export const attentionName = ({ stack, layer, kind }) => `${stack}.${layer}.${kind}`;
export const keyStack = ({ stack, kind }) => (kind === "cross_attention" ? "encoder" : stack);
export const isCausal = (place) => keyStack(place) === "decoder";
export const isBiased = ({ kind }) => Boolean(config.relative) && facts.positions && kind === "self_attention";
export const isMuted = (place) => facts.muted.includes(`${attentionName(place)}.${place.head}`);
export const hiddenKeys = (place) => (keyStack(place) === stacks[0] ? facts.hidden : []);

export const attentionTitle = (place) =>
  place.kind === "cross_attention" ? "Cross-attention" : isCausal(place) ? "Masked self-attention" : "Self-attention";

/** Each stage of one query's row. As in the trace, `scaled` has the bias and the mask too. */
export function attend(place) {
  const { stack, kind, head, token, d_k } = place;
  const name = attentionName(place);
  const query = array(`${name}.query`)[head][token];
  const scores = array(`${name}.key`)[head].map((key) => dot(query, key));
  const divided = scores.map((score) => (config.scale_scores ? score / Math.sqrt(d_k) : score));
  const bias = isBiased(place) && array(`${stack}.relative_positions`)[head].subarray(scores.length - 1 - token);
  const biased = bias ? divided.map((score, key) => score + bias[key]) : divided;
  const [causal, hidden] = [isCausal(place), hiddenKeys(place)];
  const unseen = (key) =>
    (causal && key > token) || (hidden.includes(key) && (key !== token || kind === "cross_attention"));
  const scaled = biased.map((score, key) => (unseen(key) ? -Infinity : score));
  return { scores, divided, bias: bias && bias.subarray(0, scores.length), biased, scaled, weights: softmax(scaled) };
}

export function headOutput(place) {
  const name = attentionName(place);
  const weights = attend(place).weights.map((weight) => (isMuted(place) ? 0 : weight));
  return {
    values: mixed(weights, array(`${name}.value`)[place.head]),
    source: sourceOf(`${name}.heads`, place.head, place.token),
  };
}

/** One stage for all of a head's queries, as a heat map or a lines view takes it. */
export const headMatrix = (place, stage) => ({
  values: place.tokens.map((_, token) => attend({ ...place, token })[stage]),
  rows: place.tokens,
  columns: facts[keyStack(place)].labels,
  chosen: place.token,
  source: (token) => sourceOf(`${attentionName(place)}.${stage}`, place.head, token),
  choose: (token) => pick({ token }),
});
