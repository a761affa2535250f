// The page for one run: its views, and its keys.
import { changesView, removals } from "./changes.js";
import { facts } from "./data.js";
import { choices, html, masthead } from "./dom.js";
import { drawAtEachWidth, refill } from "./figure.js";
import { alignmentView, overview } from "./overview.js";
import { here, pick, stacks, state, update } from "./state.js";
import { goTo, walkView } from "./walk.js";

const KEYS = { "← →": "step", T: "token", L: "layer", H: "head", Shift: "backwards" };

const views = Object.entries({
  Walk: walkView,
  "All heads": overview,
  Alignment: stacks.length > 1 && alignmentView,
  "What changed": removals.length > 0 && changesView,
}).filter(([, view]) => view);

function switchTo(view) {
  state.view = view;
  if (view === 0) return goTo(state.step); // the overview may have left us in the other stack
  update({});
}

function drawPage() {
  const keys = Object.entries(KEYS).map(([key, effect]) => [html("kbd", {}, key), ` ${effect} `]);
  const note = `Blue is above zero, and orange below. Point at a number for its name in the trace. Of a wide vector, the page keeps the first ${facts.window} dimensions.`;
  refill(
    document.getElementById("page"),
    masthead(
      [facts.model, ...removals].join(" · "),
      [
        html("bdi", { class: facts.text.length > 90 && "long" }, facts.text),
        facts.output && html("span", { class: "output" }, " →\u00a0", html("bdi", {}, facts.output)),
      ],
      choices(
        "view",
        views.map(([name]) => name),
        state.view,
        switchTo,
        "tabs",
      ),
    ),
    views[state.view][1](),
    html("footer", {}, html("p", { class: "keys" }, keys), html("p", {}, note)),
  );
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const name = { t: "token", l: "layer", h: "head" }[event.key.toLowerCase()];
  if (step && state.view === 0 && !event.target.matches("input")) goTo(state.step + step);
  if (name) {
    const place = here();
    const count = name === "token" ? place.tokens.length : place[`${name}s`];
    pick({ [name]: (place[name] + (event.shiftKey ? count - 1 : 1)) % count });
  }
});
addEventListener("moved", drawPage);
drawAtEachWidth(drawPage);
