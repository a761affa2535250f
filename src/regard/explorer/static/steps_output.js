// The steps after the last layer.
import { facts, traced } from "./data.js";
import { button, quoted } from "./dom.js";
import { figure } from "./figure.js";
import { ledger } from "./ledger.js";
import { counted, written } from "./numbers.js";
import { config, pick, vectors } from "./state.js";
import { activationName, normName } from "./steps_layer.js";
import { strips } from "./tokens.js";

export const stackOutput = (place) => ({
  title: "The encoder’s output",
  formula: ["m_{i} = x_{i} after the last layer"],
  text: [
    `After ${counted(place.layers, "layer")}, the vector of ${quoted(place.word)} stands for this token in this sentence.`,
    config.decoder
      ? "In every layer of the decoder, cross-attention makes its keys and values from these same vectors."
      : "Searching, comparing and classifying all start from these vectors.",
  ],
  figures: [
    vectors("Before and after", [
      traced("embedding", "encoder.embedding", place.token),
      traced("output", "encoder.output", place.token),
    ]),
    figure("Every token’s output", strips("encoder.output", place)),
  ],
});

export const wordHead = ({ token }) => ({
  title: "The head for masked words",
  formula: [`x ← ${normName}(${activationName}(x W + b))`],
  text: [
    "This model was trained to guess hidden words, and has one more small layer for that.",
    "It works on each token alone.",
  ],
  figures: [
    vectors("Through the head", [
      traced("encoder’s output", "encoder.output", token),
      traced("after the matrix", "encoder.head.hidden", token),
      traced(`after ${activationName}`, "encoder.head.activated", token),
      { ...traced("normalised", "encoder.head.norm", token), result: true },
    ]),
  ],
});

function verdict({ stack, word }, [best], expected) {
  const percent = ({ chance }) => (chance < 0.001 ? "under 0.1%" : `${written(100 * chance, 1)}%`);
  const likeliest = `${stack === "encoder" ? "In place of" : "After"} ${quoted(word)}, the likeliest is ${quoted(best.label)}, at ${percent(best)}`;
  if (!expected || expected === best || stack === "encoder") return `${likeliest}.`;
  const next = `${quoted(expected.label)}, at ${percent(expected)}`;
  if (facts.given) return `${likeliest}, but the text goes on with ${next}.`;
  if (facts.intact) return `${likeliest}, while the intact model’s choice now comes lower: ${next}.`;
  return `${likeliest}, but the search, which follows rules and weighs whole outputs, took ${next}.`;
}

export function predicting(place) {
  const { stack, token, tokens, vocabulary } = place;
  const candidates = facts.predictions[token];
  const chosen = candidates.findIndex((each) => each.expected);
  const source = (row) => `trace["${stack}.logits"][${token}, ${candidates[row].id}]`;
  const columns = [
    { title: "logit", values: candidates.map((each) => each.logit), source },
    { title: "probability", values: candidates.map((each) => each.chance), decimals: 3 },
  ];
  const goesOn = stack === "decoder" && token + 1 < tokens.length;
  return {
    title: "The last linear layer, and softmax",
    formula: [
      `logits = ${config.scale_logits ? "(x / √d_{model})" : "x"} W${config.logit_bias ? " + b" : ""}`,
      "p = softmax(logits)",
    ],
    text: [
      `One matrix gives a score to each of the ${vocabulary.toLocaleString("en")} tokens, and the softmax turns the scores into probabilities.`,
      verdict(place, candidates, candidates[chosen]),
    ],
    figures: [
      figure(
        "The likeliest tokens",
        ledger({ heading: "token", rows: candidates.map((each) => each.label), columns, chosen }),
      ),
      goesOn &&
        button("go-on", `Read ${quoted(tokens[token + 1])} and go on`, () => pick({ token: token + 1 }), {
          class: "plain",
        }),
    ],
  };
}
