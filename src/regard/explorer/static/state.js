// Where the reader is in a run, and the controls that move them.
import { facts } from "./data.js";
import { choices, html } from "./dom.js";
import { range } from "./numbers.js";
import { vectorFigure } from "./vectors.js";

export const config = facts.config;
export const stacks = ["encoder", "decoder"].filter((name) => config[name]);

/** On the longest token that is part of the text, and so not a prefix or a marker. */
function start(stack) {
  const text = (stack === stacks[0] ? facts.text : (facts.output ?? "")).toLowerCase();
  const lengths = facts[stack].labels.map((label) => (text.includes(label.toLowerCase()) ? label.length : 0));
  if (lengths.length > 1) lengths[0] = -1; // in a decoder, it has nothing to look at
  return { token: lengths.indexOf(Math.max(...lengths)), layer: 0, head: 0 };
}

export const state = {
  view: 0,
  step: 0,
  stack: stacks[0],
  kind: "self_attention",
  key: null, // the key whose dot product is spelt out, if not the strongest
  from: 0, // the first dimension that is shown in numbers
  encoder: start("encoder"),
  decoder: start("decoder"),
};

export function update(change) {
  Object.assign(state, change);
  dispatchEvent(new Event("moved"));
}

/** Changes the token, layer or head in the current stack. */
export const pick = (change) => update({ [state.stack]: { ...state[state.stack], ...change }, key: null });

/** All such figures in the walk show the same dimensions. */
export const vectors = (title, rows) =>
  vectorFigure(title, rows, { from: state.from, move: (from) => update({ from }) });

/** All that a view needs to know about the current place. */
export function here() {
  const { stack, kind } = state;
  const tokens = facts[stack].labels;
  return { stack, kind, tokens, word: tokens[state[stack].token], ...config[stack], ...state[stack] };
}

export function pickers(needed = ["layer", "head"]) {
  const place = here();
  const picker = (name, labels, kind) => choices(name, labels, place[name], (index) => pick({ [name]: index }), kind);
  const numbered = (name) => {
    const control = picker(name, range(place[`${name}s`]), "numbered");
    control.classList.toggle("idle", !needed.includes(name));
    return control;
  };
  return html(
    "div",
    { class: "pickers" },
    picker("token", place.tokens, `tokens ${place.stack}`),
    numbered("layer"),
    numbered("head"),
  );
}
