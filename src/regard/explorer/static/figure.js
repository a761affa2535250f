// The frame around each drawing. Drawings are SVG, made for the width that they get, so text never shrinks.
import { button, html, svg } from "./dom.js";
import { saveAs } from "./saving.js";

const undrawn = new WeakMap();

/** `draw(width)` gives {width, height, parts}. Pointing at a part with a data-source shows that under the drawing. */
export function figure(title, draw, ...tools) {
  const readout = html("output", { class: "readout" });
  const frame = html("div", { class: "frame", "data-scroll": title });
  undrawn.set(frame, (room) => {
    const { width, height, parts, describe = (event) => event.target.dataset.source } = draw(room);
    const onpointermove = (event) => (readout.value = describe(event) ?? "");
    const onpointerleave = () => (readout.value = "");
    const shape = { width, height, viewBox: `0 0 ${width} ${height}` };
    frame.append(svg("svg", { ...shape, role: "group", "aria-label": title, onpointermove, onpointerleave }, parts));
  });
  const saver = (kind) =>
    button(undefined, kind, () => saveAs(kind, frame.firstChild, title), { "aria-label": `Save as ${kind}` });
  const savers = html("span", { class: "savers" }, saver("SVG"), saver("PNG"));
  return html("figure", {}, html("figcaption", {}, html("span", {}, title), tools, savers), frame, readout);
}

/** Replaces an element's content and draws its figures. Focus and scrolling stay where they were. */
export function refill(root, ...content) {
  const all = (selector) => [...root.querySelectorAll(selector)];
  const focused = document.activeElement.id;
  const scrolled = new Map(all("[data-scroll]").map((box) => [box.dataset.scroll, [box.scrollLeft, box.scrollTop]]));
  root.style.minHeight = `${root.offsetHeight}px`; // or the page would jump while the frames are empty
  root.replaceChildren(...html("div", {}, content).childNodes);
  const frames = all(".frame").map((frame) => [frame, frame.clientWidth]);
  for (const [frame, width] of frames) undrawn.get(frame)(Math.max(width, 260));
  root.style.minHeight = "";
  for (const box of all("[data-scroll]")) box.scrollTo(...(scrolled.get(box.dataset.scroll) ?? [0, 0]));
  for (const { parentNode: option } of all(".tokens :checked")) {
    const box = option.parentNode;
    box.scrollTop = Math.min(
      option.offsetTop,
      Math.max(box.scrollTop, option.offsetTop + option.offsetHeight - box.clientHeight),
    );
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Calls `draw` now, and whenever the page's width changes. */
export function drawAtEachWidth(draw) {
  let width = innerWidth;
  draw();
  addEventListener("resize", () => {
    if (width !== innerWidth) draw();
    width = innerWidth;
  });
}
