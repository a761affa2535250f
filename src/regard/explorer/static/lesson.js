// The page with toy numbers.
import { html, masthead } from "./dom.js";
import { drawAtEachWidth } from "./figure.js";
import { bareAttention, learnedAttention, workedAttention } from "./lesson_attention.js";
import { norms, reach } from "./lesson_layers.js";
import { oneHot, shuffling, workedPositions } from "./lesson_positions.js";

const sections = [
  bareAttention,
  learnedAttention,
  workedAttention,
  workedPositions,
  shuffling,
  oneHot,
  norms,
  reach,
].map((make) => make());

document
  .getElementById("page")
  .append(
    masthead("a lesson, in which you can edit each number in a box", document.title),
    html("main", { class: "lesson" }, sections),
  );
drawAtEachWidth(() => sections.forEach((section) => section.dispatchEvent(new Event("redraw"))));
