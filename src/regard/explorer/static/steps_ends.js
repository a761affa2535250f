// The steps before the first layer and after the last.
import { array, facts, traced } from "./data.js";
import { button, quoted, svg } from "./dom.js";
import { figure } from "./figure.js";
import { ledger } from "./ledger.js";
import { clipped, label, shades, widest } from "./marks.js";
import { counted, peak, written } from "./numbers.js";
import { config, dimensionLens, pick } from "./state.js";
import { activationName, normName } from "./steps_layer.js";
import { vectorFigure } from "./vectors.js";

const tokenCards =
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
const strips =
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

export function tokenising(place) {
  const { stack, token, tokens, word, vocabulary } = place;
  const writes = stack === "decoder" && config.encoder;
  const cut = writes
    ? `The decoder begins with a start token, and then reads each token of the output so far: by now, ${counted(token + 1, "token")}.`
    : `The text is cut into ${counted(tokens.length, "token")}, which are words, parts of words or markers, from a fixed list of ${vocabulary.toLocaleString("en")}.`;
  return {
    title: writes ? "The output so far" : "Tokens",
    formula: [`${writes ? "output" : "text"} → t_{0}, t_{1}, …`],
    text: [
      cut,
      `All that the model gets is their numbers in the vocabulary, and ${quoted(word)} is number ${facts[stack].ids[token]}.`,
    ],
    figures: [
      figure(
        "Each token’s place, its entry in the vocabulary, and its number",
        tokenCards(place, writes ? token + 1 : undefined),
      ),
    ],
  };
}

export function embedding(place) {
  const { stack, token, word } = place;
  const { positions, sinusoidal, scale_embeddings: scaled, d_model } = config;
  const order = !facts.positions
    ? "This run leaves out positions, so nothing in the vector says where the token stands."
    : !positions
      ? "This model adds no position to it: word order comes in later, as a bias on attention’s scores."
      : `Attention is blind to order, so ${sinusoidal ? "a fixed pattern of sines and cosines" : "a learned vector"} for position ${token} is added${positions.segments ? ", along with the one for segment 0" : ""}.`;
  const rows = [
    traced(`embedding of ${quoted(word)}`, `${stack}.embedding`, token),
    positions && traced(`+ position ${token}${positions.segments ? " and segment" : ""}`, `${stack}.positions`, token),
    positions && { ...traced("sum", `${stack}.positions.sum`, token), result: true },
  ];
  const added = [positions && facts.positions && " + P[i]", positions?.segments && " + S[0]"].filter(Boolean).join("");
  const angle = `${positions?.first ? `(i + ${positions.first})` : "i"} / 10000^{n / ${positions?.endpoint ? Math.floor(d_model / 2) - 1 : d_model / 2}}`;
  return {
    title: positions ? "Embedding plus position" : "Embedding",
    formula: [
      `x_{i} = E[t_{i}]${scaled ? " √d_{model}" : ""}${added}`,
      sinusoidal && facts.positions && `P[i] = all sin(${angle}), then all cosines`,
    ],
    text: [
      `The token’s number picks a row of ${d_model} learned numbers, the same in every sentence${scaled ? `, which is multiplied by √${d_model}` : ""}.`,
      order,
    ],
    figures: [
      vectorFigure("The vector that goes in", rows, dimensionLens()),
      figure(
        `Every token’s ${positions ? "position vector" : "embedding"}`,
        strips(`${stack}.${positions ? "positions" : "embedding"}`, place),
      ),
    ],
  };
}

export const stackOutput = (place) => ({
  title: "The encoder’s output",
  formula: ["m_{i} = x_{i} after the last layer"],
  text: [
    `After ${counted(place.layers, "layer")}, the vector of ${quoted(place.word)} stands for this token in this sentence.`,
    config.decoder
      ? "Every layer of the decoder takes its keys and values from these same vectors."
      : "Searching, comparing and classifying all start from these vectors.",
  ],
  figures: [
    vectorFigure(
      "Before and after",
      [traced("embedding", "encoder.embedding", place.token), traced("output", "encoder.output", place.token)],
      dimensionLens(),
    ),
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
    vectorFigure(
      "Through the head",
      [
        traced("encoder’s output", "encoder.output", token),
        traced("after the matrix", "encoder.head.hidden", token),
        traced(`after ${activationName}`, "encoder.head.activated", token),
        { ...traced("normalised", "encoder.head.norm", token), result: true },
      ],
      dimensionLens(),
    ),
  ],
});

function verdict({ stack, word, token }, [best], expected) {
  const percent = ({ chance }) => `${written(100 * chance, 1)}%`;
  const likeliest = `${stack === "encoder" ? "In place of" : "After"} ${quoted(word)}, the likeliest is ${quoted(best.label)}, at ${percent(best)}`;
  if (!expected || expected === best || stack === "encoder") return `${likeliest}.`;
  const next = `${quoted(facts.following[token])}, at ${percent(expected)}`;
  if (facts.given) return `${likeliest}, but the text goes on with ${next}.`;
  if (facts.intact) return `${likeliest}, but the intact model wrote ${next} now.`;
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
