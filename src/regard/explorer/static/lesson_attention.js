// The lesson's sections on attention itself.
import { facts } from "./data.js";
import { abreast, editable, exercise, matrix, product, toyAttention } from "./exercise.js";

export function bareAttention() {
  const { words, embeddings: x } = structuredClone(facts.cat);
  return exercise({
    id: "bare",
    title: "Attention with nothing learned",
    equations: ["output = softmax(X X^{T}) X"],
    text: [
      "Score each pair of words by their dot product, turn each row into weights, and replace each word by the weighted mean of all.",
      "That already mixes in context, but the scores are symmetric, and a word can only look for words like itself.",
    ],
    inputs: editable("Embeddings, X", x, words),
    results() {
      const { scores, weights, output } = toyAttention(x, x, x, 1);
      return abreast(
        matrix("Scores", scores, words, words),
        matrix("Weights", weights, words, words),
        matrix("Output", output, words),
      );
    },
  });
}

export function learnedAttention() {
  const { words, embeddings: x } = structuredClone(facts.cat);
  const matrices = {
    "W_{Q}": [
      [-1, 0],
      [2, 1],
      [2, 0],
      [2, -2],
    ],
    "W_{K}": [
      [2, -1],
      [-1, 0],
      [-1, 1],
      [0, 2],
    ],
    "W_{V}": [
      [1, 0],
      [0, 1],
      [0, 1],
      [1, 0],
    ],
  };
  return exercise({
    id: "learned",
    title: "Three matrices to learn",
    equations: ["Q = X W_{Q}", "K = X W_{K}", "V = X W_{V}", "output = softmax(Q K^{T} / √d_{k}) V"],
    text: [
      "Now what a word looks for, what it is found by and what it hands over are three different vectors.",
      "So “dort” can seek its subject while “chat” seeks its article instead, and training has something to adjust.",
    ],
    inputs: [
      editable("Embeddings, X", x, words),
      Object.entries(matrices).map(([name, values]) => editable(name, values)),
    ],
    results() {
      const [q, k, v] = Object.values(matrices).map((weights) => product(x, weights));
      const { scaled, weights, output } = toyAttention(q, k, v);
      return [
        abreast(matrix("Queries", q, words), matrix("Keys", k, words), matrix("Values", v, words)),
        abreast(
          matrix("Scores, divided by √2", scaled, words, words),
          matrix("Weights", weights, words, words),
          matrix("Output", output, words),
        ),
      ];
    },
  });
}

export function workedAttention() {
  const { words, queries, keys } = structuredClone(facts.dance);
  return exercise({
    id: "dance",
    title: "Worked example: José aime danser la cumbia",
    equations: ["weights = softmax(Q K^{T} / √3)"],
    text: [
      "To get a score, multiply one word’s query with another’s key, number by number, and add up the three products.",
      "Try the row of “aime” on paper, and then change a key to make it look somewhere else.",
    ],
    inputs: [editable("Queries, Q", queries, words), editable("Keys, K", keys, words)],
    results() {
      const { scores, scaled, weights } = toyAttention(queries, keys, keys);
      return abreast(
        matrix("Scores", scores, words, words),
        matrix("Divided by √3", scaled, words, words),
        matrix("Weights", weights, words, words),
      );
    },
  });
}
