// The whole model, from the bottom up as in the paper's Figure 1. It shows where the reader is, and takes them elsewhere.
import { svg } from "./dom.js";
import { label } from "./marks.js";
import { blocks } from "./route.js";
import { config, stacks, state } from "./state.js";

const [BOX, GAP, PADDING] = [26, 13, 12];
const SHORTER = { "Masked self-attention": "Masked attention", "Embedding + position": "Embed + position" };

/** How far above the bottom each block's lower edge is. A sublayer begins with room for its residual to branch off. */
function elevations(column) {
  let height = 30;
  return column.map((block, index) => {
    const below = column[index - 1];
    if (below) height += BOX + GAP + (below.kind === block.kind ? 0 : below.kind && block.kind ? 7 : 22);
    return height;
  });
}

export const diagram = (current, visit) => (room) => {
  const width = Math.min(room, stacks.length * 210);
  const span = width / stacks.length;
  const wide = span - 3 * PADDING - 6;
  const columns = stacks.map((stack) => blocks.filter((block) => block.stack === stack));
  const height = Math.max(...columns.map((column) => elevations(column).at(-1))) + BOX + 3;
  const corners = new Map(
    columns.flatMap((column, side) =>
      elevations(column).map((up, index) => [
        column[index],
        { x: side * span + (side ? PADDING + 6 : 2 * PADDING - 4), y: height - up - BOX },
      ]),
    ),
  );
  const wire = (d) => svg("path", { d, class: "wire" });
  const arrow = (x, y, angle) =>
    svg("path", { d: "M0 0l-3 5h6z", class: "arrow", transform: `translate(${x} ${y}) rotate(${angle})` });

  function box(block, index) {
    const { x, y } = corners.get(block);
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      visit(block);
    };
    const control = {
      id: `block-${index}`,
      role: "button",
      tabindex: 0,
      "aria-current": block === current && "step",
      onkeydown,
    };
    return svg(
      "g",
      { ...control, class: `block ${block.tint}`, onclick: () => visit(block) },
      svg("rect", { x, y, width: wide, height: BOX, rx: 6 }),
      label((wide < 140 && SHORTER[block.title]) || block.title, x + wide / 2, y + BOX / 2, "middle small"),
    );
  }

  function plumbing(column, side) {
    const [stack, { x }] = [stacks[side], corners.get(column[0])];
    const [middle, edge, outward] = [x + wide / 2, side ? x + wide : x, side ? 1 : -1];
    const levels = (members) => [members[0], members.at(-1)].map((block) => corners.get(block).y);
    const residual = (kind) => {
      const [first, last] = levels(column.filter((block) => block.kind === kind));
      const bend = `H${edge + 5 * outward}q${6 * outward} 0 ${6 * outward} -6V${last + BOX / 2 + 6}q0 -6 ${-6 * outward} -6`;
      return [wire(`M${middle} ${first + BOX + 11}${bend}`), arrow(edge, last + BOX / 2, -90 * outward)];
    };
    const inLayer = column.filter((block) => block.kind);
    const [[bottom, top], [floor, ceiling]] = [levels(column), levels(inLayer)];
    const frame = {
      x: x - (side ? 8 : 19),
      y: ceiling - 22,
      width: wide + 27,
      height: floor - ceiling + BOX + 42,
      rx: 10,
    };
    return [
      svg("rect", { ...frame, class: "ground" }),
      label(`layer ${state[stack].layer}`, frame.x + 9, frame.y + 11, "tiny quiet"),
      label(`× ${config[stack].layers}`, frame.x + frame.width - 9, frame.y + 11, "tiny quiet end"),
      wire(`M${middle} ${bottom}V${top + BOX}`),
      column.slice(1).map((block) => arrow(middle, corners.get(block).y + BOX, 0)),
      [...new Set(inLayer.map((block) => block.kind))].map(residual),
      label(stack, middle, height - 12, "middle small quiet"),
    ];
  }

  function memory() {
    const reader = blocks.find((block) => block.kind === "cross_attention" && block.tint === "attention");
    const [from, to] = [columns[0].at(-1), reader].map((block) => corners.get(block));
    return [
      wire(`M${from.x + wide} ${from.y + BOX / 2}H${span - 2}V${to.y + BOX / 2}H${to.x}`),
      arrow(to.x, to.y + BOX / 2, 90),
    ];
  }

  return { width, height, parts: [columns.map(plumbing), stacks.length > 1 && memory(), blocks.map(box)] };
};
