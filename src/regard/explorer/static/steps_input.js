// The steps before the first layer.
import { facts, traced } from "./data.js";
import { html, quoted } from "./dom.js";
import { figure } from "./figure.js";
import { counted } from "./numbers.js";
import { config, vectors } from "./state.js";
import { strips, tokenCards } from "./tokens.js";

/** How vocabularies mark the edges of words. */
const SPELLINGS = {
  "▁": "In an entry, ▁ is the space before a word.",
  Ġ: "An entry spells out bytes, so a space looks like Ġ, and é like Ã©.",
  "##": "An entry that begins with ## continues a word.",
};

export function tokenising(place) {
  const { stack, token, tokens, word, vocabulary } = place;
  const spelling = Object.keys(SPELLINGS).find((mark) => facts[stack].pieces.some((piece) => piece.startsWith(mark)));
  const writes = stack === "decoder" && config.encoder;
  const cut = writes
    ? `The decoder reads a start token, here ${quoted(tokens[0])}, and then the output so far: by now, ${counted(token + 1, "token")} in all.`
    : `The text, with any markers or instruction that the model expects around it, is cut into ${counted(tokens.length, "token")}: words or parts of words, from a fixed list of ${vocabulary.toLocaleString("en")}.`;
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
      spelling && html("p", { class: "aside" }, SPELLINGS[spelling]),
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
      : `Attention is blind to order, so ${sinusoidal ? "a fixed pattern of sines and cosines" : "a learned vector"} for position ${token} is added${positions.segments ? ", along with one for “segment 0”, which marks the first or only text" : ""}.`;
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
      sinusoidal && facts.positions && "n = 0, 1, …",
    ],
    text: [
      `The token’s number picks a row of ${d_model} learned numbers, the same in every sentence${scaled ? `, which is multiplied by √${d_model}` : ""}.`,
      order,
    ],
    figures: [
      vectors("The vector that goes in", rows),
      figure(
        positions ? "The vector for each token’s place" : "Every token’s embedding",
        strips(`${stack}.${positions ? "positions" : "embedding"}`, place),
      ),
    ],
  };
}
