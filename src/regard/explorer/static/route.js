// The model as a list of blocks, each with its steps. It follows the config, as model.py does.
import { attentionTitle } from "./attention.js";
import { counted } from "./numbers.js";
import { config, stacks } from "./state.js";
import { attentionSteps } from "./steps_attention.js";
import { embedding, tokenising } from "./steps_input.js";
import { addAlone, addAndNorm, feedForward, normAlone, normName } from "./steps_layer.js";
import { predicting, stackOutput, wordHead } from "./steps_output.js";

export const attentionKinds = (stack) =>
  stack === stacks[0] ? ["self_attention"] : ["self_attention", "cross_attention"];

const sublayerKinds = (stack) => [...attentionKinds(stack), "feed_forward"];
const embedded = (stack) => `${stack}.${config.positions ? "positions.sum" : "embedding"}`;
const single = (title, tint, draw) => ({ title, tint, steps: { [title]: draw } });

const resultOf = (stack, layer, kind = "feed_forward") =>
  `${stack}.${layer}.${kind}.${config.pre_norm ? "sum" : "norm"}`;

/** The names in the trace of what a sublayer's result is added to, and of what it reads. */
export function wiring({ stack, layer, kind }) {
  const kinds = sublayerKinds(stack);
  const before = kinds[kinds.indexOf(kind) - 1];
  const entering = config.norm_embeddings ? `${stack}.embedding_norm` : embedded(stack);
  const residual = before ? resultOf(stack, layer, before) : layer ? resultOf(stack, layer - 1) : entering;
  return { residual, input: config.pre_norm ? `${stack}.${layer}.${kind}.norm` : residual };
}

function sublayer(stack, kind) {
  const core =
    kind === "feed_forward"
      ? single("Feed-forward", "network", feedForward)
      : { title: attentionTitle({ stack, kind }), tint: "attention", steps: attentionSteps(kind) };
  const why = "The paper normalises after each sublayer, but this model does so before, on a copy.";
  const normFirst = single(normName, "norm", ({ input, residual, token }) => normAlone(input, residual, token, why));
  const blocks = config.pre_norm
    ? [normFirst, core, single("Add", "norm", addAlone)]
    : [core, single("Add & Norm", "norm", addAndNorm)];
  return blocks.map((block) => ({ ...block, kind }));
}

function blocksOf(stack) {
  const norm = (name, input, why) =>
    single(normName, "norm", ({ token }) => normAlone(`${stack}.${name}`, input, token, why));
  const predicts = stack === "decoder" || config.word_head;
  return [
    single(stack === stacks[0] ? "Tokens" : "Output so far", "text", tokenising),
    single(config.positions ? "Embedding + position" : "Embedding", "embedding", embedding),
    config.norm_embeddings &&
      norm("embedding_norm", embedded(stack), "This model normalises each vector once before the first layer."),
    ...sublayerKinds(stack).flatMap((kind) => sublayer(stack, kind)),
    config.pre_norm &&
      norm(
        "norm",
        resultOf(stack, config[stack].layers - 1),
        `After all ${counted(config[stack].layers, "layer")}, the vector is normalised one last time.`,
      ),
    stack === "encoder" && single("Output", "text", stackOutput),
    config.word_head && single("Word head", "network", wordHead),
    predicts && single("Linear + softmax", "prediction", predicting),
  ]
    .filter(Boolean)
    .map((block) => ({ ...block, stack }));
}

export const blocks = stacks.flatMap(blocksOf);
export const route = blocks.flatMap((block) =>
  Object.entries(block.steps).map(([name, draw]) => ({ block, name, draw })),
);
