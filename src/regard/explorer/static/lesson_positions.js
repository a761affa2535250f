// The lesson's sections on word order.
import { facts } from "./data.js";
import { choices, html } from "./dom.js";
import { abreast, editable, exercise, matrix, product, toyAttention } from "./exercise.js";
import { peak, plus, written } from "./numbers.js";

const ORDERS = [
  [0, 1, 2],
  [0, 2, 1],
  [1, 0, 2],
  [1, 2, 0],
  [2, 0, 1],
  [2, 1, 0],
];
const PLACES = ["place 0", "place 1", "place 2"];

const summed = (rows, others) => rows.map((row, index) => plus(row, others[index]));

export function workedPositions() {
  const { words, embeddings, positions } = structuredClone(facts.cat);
  return exercise({
    id: "cat",
    title: "Worked example: Le chat dort",
    equations: ["X = E + P"],
    text: [
      "Each word has a vector, and so has each place in the sentence.",
      "The model reads their sum, so the same word in another place is a slightly different input.",
    ],
    inputs: [editable("Embeddings, E", embeddings, words), editable("Positions, P", positions, PLACES)],
    results: () => matrix("The sum", summed(embeddings, positions), words),
  });
}

export function shuffling() {
  const { words, embeddings } = structuredClone(facts.cat);
  const positions = [0, 1, 2].map((place) =>
    [1, 0.01].flatMap((rate) => [Math.sin, Math.cos].map((wave) => +wave(place * rate).toFixed(2))),
  );
  let [order, placed] = [ORDERS.at(-1), false];

  /** The outputs, put back in the first order for comparison. */
  function outputs(order) {
    const shuffled = order.map((word) => embeddings[word]);
    const x = placed ? summed(shuffled, positions) : shuffled;
    const { output } = toyAttention(x, x, x, 1);
    return words.map((_, word) => output[order.indexOf(word)]);
  }
  const sentence = (order) => order.map((word) => words[word]).join(" ");
  return exercise({
    id: "shuffle",
    title: "Shuffle the words",
    equations: ["X = E, or E + P", "output = softmax(X X^{T}) X"],
    text: [
      "A weighted sum doesn’t care about the order of its terms, so without positions each word comes out the same in any order.",
      "Switch the positions on, here the paper’s sines and cosines, and the order starts to matter.",
    ],
    inputs: [
      html(
        "div",
        { class: "switches" },
        choices("order", ORDERS.map(sentence), ORDERS.length - 1, (index) => (order = ORDERS[index])),
        choices("positions", ["off", "on"], 0, (index) => (placed = index === 1)),
      ),
      editable("Embeddings, E", embeddings, words),
      editable("Positions, P", positions, PLACES),
    ],
    results() {
      const [before, after] = [outputs(ORDERS[0]), outputs(order)];
      const difference = after.map((row, word) => row.map((value, at) => +(value - before[word][at]).toFixed(9)));
      return abreast(
        matrix(`Output for “${sentence(ORDERS[0])}”`, before, words),
        matrix(`Output for “${sentence(order)}”`, after, words),
        matrix(`The difference: at most ${written(peak(difference.flat()), 2)}`, difference, words),
      );
    },
  });
}

export function oneHot() {
  const { words, embeddings, positions } = structuredClone(facts.cat);
  const weights = [
    [1, 0],
    [0.5, -1],
    [0, 2],
    [-1, 0.5],
  ];
  return exercise({
    id: "one-hot",
    title: "Why adding a position is like appending it",
    equations: ["(e + p_{i}) W = e W + p_{i} W", "[e, onehot(i)] [W ; P W] = e W + p_{i} W"],
    text: [
      "It might seem cleaner to append a one-hot vector for the place, but the next thing that happens is a matrix, which adds up its inputs anyway.",
      "The one-hot only picks one of that matrix’s extra rows, and if those rows are P W, the result is exactly that of adding the position first.",
    ],
    inputs: [
      editable("Embeddings, E", embeddings, words),
      editable("Positions, P", positions, PLACES),
      editable("W", weights),
    ],
    results() {
      const added = summed(embeddings, positions);
      const appended = embeddings.map((row, place) => [...row, ...words.map((_, other) => Number(other === place))]);
      const stacked = [...weights, ...product(positions, weights)];
      const rows = ["0", "1", "2", "3"];
      return [
        abreast(
          matrix("Position added", added, words),
          matrix("times W", weights, rows),
          matrix("gives", product(added, weights), words),
        ),
        abreast(
          matrix("One-hot appended", appended, words),
          matrix("times W, above P W", stacked, [...rows, ...PLACES]),
          matrix("gives the same", product(appended, stacked), words),
        ),
      ];
    },
  });
}
