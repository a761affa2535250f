// The lesson's sections on norms, and on what sets self-attention apart from older layers.
import { facts } from "./data.js";
import { choices, html, svg } from "./dom.js";
import { abreast, editable, exercise, matrix } from "./exercise.js";
import { figure } from "./figure.js";
import { label } from "./marks.js";
import { counted, mean, range, transposed } from "./numbers.js";

function standardised(values) {
  const centred = values.map((value) => value - mean(values));
  return centred.map((value) => value / Math.sqrt(mean(centred.map((each) => each ** 2)) + 1e-5));
}

export function norms() {
  const { words, embeddings: x } = structuredClone(facts.cat);
  return exercise({
    id: "norms",
    title: "LayerNorm beside BatchNorm",
    equations: ["z ← (z − μ) / σ"],
    text: [
      "Both take away a mean and divide by a standard deviation: LayerNorm along each token’s row, and BatchNorm down each column of the whole batch.",
      "Change a number of “dort”, and see that under LayerNorm the other words don’t move, whatever else is in the batch.",
    ],
    inputs: editable("The batch", x, words),
    results: () =>
      abreast(
        matrix("LayerNorm: each row", x.map(standardised), words),
        matrix("BatchNorm: each column", transposed(transposed(x).map(standardised)), words),
      ),
  });
}

/** `reads(token)` lists the tokens below that a node reads. A recurrent one also reads its left neighbour. */
const network =
  ({ tokens, layers, token, reads, recurrent }) =>
  (room) => {
    const pitch = Math.min(44, (room - 4) / tokens);
    const at = (layer, place) => [2 + (place + 0.5) * pitch, 14 + (layers - layer) * 62];
    const inputsOf = (layer, place) =>
      layer
        ? [...reads(place).map((below) => [layer - 1, below]), ...(recurrent && place ? [[layer, place - 1]] : [])]
        : [];
    const reached = new Set();
    const visit = (layer, place) => {
      if (reached.has(`${layer} ${place}`)) return;
      reached.add(`${layer} ${place}`);
      for (const input of inputsOf(layer, place)) visit(...input);
    };
    visit(layers, token);

    const nodes = range(layers + 1).flatMap((layer) => range(tokens).map((place) => [layer, place]));
    const isReached = (node) => reached.has(node.join(" "));
    const edges = (node) =>
      inputsOf(...node).map((input) =>
        svg("path", {
          d: `M${at(...node)}L${at(...input)}`,
          class: isReached(node) ? "thread chosen" : "thread",
          "stroke-opacity": isReached(node) ? 0.8 : 0.18,
        }),
      );
    const circle = ([layer, place]) => {
      const [[x, y], lit] = [at(layer, place), isReached([layer, place])];
      const tick = recurrent ? layer + place : layer;
      return [
        svg("circle", { cx: x, cy: y, r: layer ? Math.min(11, pitch / 2 - 1) : 5, class: lit ? "positive" : "node" }),
        layer
          ? label(tick, x, y, `middle tiny ${lit ? "inverse" : "quiet"}`)
          : label(place, x, y + 16, "middle tiny faint"),
      ];
    };
    const seen = range(tokens).filter((place) => isReached([0, place])).length;
    const summary = `Reaches ${seen} of ${tokens} tokens. All outputs take ${counted(recurrent ? layers + tokens - 1 : layers, "step")}.`;
    return {
      width: room,
      height: layers * 62 + 72,
      parts: [nodes.map(edges), nodes.map(circle), label(summary, 2, layers * 62 + 60, "small")],
    };
  };

export function reach() {
  const shape = { tokens: 9, layers: 1, token: 6 };
  let radius = 1;
  const all = () => range(shape.tokens);
  return exercise({
    id: "reach",
    title: "How far one layer reaches, and what runs in parallel",
    text: [
      "The tokens are at the bottom, and blue marks all that the chosen one’s output depends on. Each circle holds the earliest step at which it can be computed, so equal numbers run in parallel.",
      "An RNN reaches far but one token at a time, a CNN is parallel but short-sighted, and self-attention is both far and parallel, at the price of a score for every pair.",
    ],
    inputs: html(
      "div",
      { class: "switches" },
      choices("token", all(), shape.token, (token) => (shape.token = token), "numbered"),
      choices("layers", [1, 2, 3, 4], 0, (index) => (shape.layers = index + 1), "numbered"),
      choices("kernel", [3, 5, 7], 0, (index) => (radius = index + 1), "numbered"),
    ),
    results: () =>
      abreast(
        figure("RNN", network({ ...shape, recurrent: true, reads: (place) => [place] })),
        figure(
          `CNN, with a kernel of ${2 * radius + 1}`,
          network({ ...shape, reads: (place) => all().filter((other) => Math.abs(other - place) <= radius) }),
        ),
        figure("Self-attention", network({ ...shape, reads: all })),
      ),
  });
}
