// The walk: one step at a time, beside the diagram.
import { diagram } from "./diagram.js";
import { button, choices, formula, html } from "./dom.js";
import { figure } from "./figure.js";
import { route, wiring } from "./route.js";
import { here, pickers, stacks, state, update } from "./state.js";

export function goTo(step) {
  if (!(step in route)) return;
  const { stack, kind, tint } = route[step].block;
  const sameKeys = route[step].block === route[state.step].block;
  update({ step, stack, kind: tint === "attention" ? kind : "self_attention", key: sameKeys ? state.key : null });
}

const firstStep = (block) => route.findIndex((step) => step.block === block);

function visit(block) {
  goTo(firstStep(block));
  document.querySelector("h2").scrollIntoView({ block: "nearest" }); // on a phone, the diagram is below the step
}

/** Returns to the start of the layers, one layer higher. */
function nextLayer({ stack, layer, layers }) {
  const again = () => {
    state[stack].layer++;
    goTo(route.findIndex(({ block }) => block.stack === stack && block.kind));
  };
  return [
    button("next-layer", `Go round again, in layer ${layer + 1}`, again, { class: "plain" }),
    html("p", { class: "aside" }, `“Next” skips to what comes after all ${layers} layers.`),
  ];
}

export function walkView() {
  const { block, draw } = route[state.step];
  const place = { ...here(), kind: block.kind };
  const { title, formula: equations, text, figures } = draw({ ...place, ...(block.kind && wiring(place)) });
  const attends = block.tint === "attention";
  const trail = [
    place.stack,
    block.kind && `layer ${place.layer}`,
    attends && block.title,
    attends && `head ${place.head}`,
  ];
  const endsLayer = block.kind && !route[state.step + 1].block.kind && place.layer + 1 < place.layers;
  const mover = (id, label, by) =>
    button(id, label, () => goTo(state.step + by), { "aria-disabled": String(!(state.step + by in route)) });
  const first = firstStep(block);

  const step = html(
    "article",
    {},
    html(
      "div",
      { class: "heading" },
      html("p", { class: "kicker" }, trail.filter(Boolean).join(" · ")),
      html("h2", {}, title),
      html("nav", { "aria-label": "Steps" }, mover("back", "← Back", -1), mover("next", "Next →", 1)),
    ),
    attends && choices("stage", Object.keys(block.steps), state.step - first, (index) => goTo(first + index), "stages"),
    formula(...equations),
    html("p", { class: "prose" }, text.join(" ")),
    figures,
    endsLayer && nextLayer(place),
  );
  const needed = [block.kind && "layer", attends && "head"];
  return html(
    "main",
    { class: "walk" },
    html("div", {}, pickers(needed), step),
    html("aside", { class: stacks.length === 1 && "alone" }, figure("The model", diagram(block, visit))),
  );
}
