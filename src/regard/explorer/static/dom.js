// Elements and controls. A string is always put in as text, never as markup.

function built(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => built(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const quoted = (text) => `“\u2068${text}\u2069”`; // isolated, in case it runs from right to left

export const button = (id, label, onclick, attributes = {}) => html("button", { id, onclick, ...attributes }, label);

/** Radio buttons, which bring the arrow keys with them. `choose` gets an index. */
export function choices(name, labels, chosen, choose, kind = "") {
  const option = (label, index) =>
    html(
      "label",
      {},
      html("input", {
        type: "radio",
        name,
        id: `${name}-${index}`,
        checked: index === chosen,
        oninput: () => choose(index),
      }),
      html("span", { dir: "auto" }, label),
    );
  return html(
    "div",
    { class: `choices ${kind}`, role: "radiogroup", "aria-label": name },
    html("span", { class: "legend", "aria-hidden": "true" }, name),
    html("div", { class: "options", "data-scroll": name }, labels.map(option)),
  );
}

/** Lone letters become italic, _{this} a subscript and ^{this} a superscript. */
export function typeset(notation) {
  return notation.split(/([_^]\{.*?\}|(?<![A-Za-z])[A-Za-z](?![A-Za-z]))/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.length === 1
      ? html("i", {}, part)
      : html(part[0] === "_" ? "sub" : "sup", {}, typeset(part.slice(2, -1)));
  });
}

export const formula = (...equations) =>
  html(
    "p",
    { class: "formula" },
    equations.filter(Boolean).map((equation) => html("span", {}, typeset(equation))),
  );

export const masthead = (kicker, title, ...rest) =>
  html(
    "header",
    {},
    html("p", { class: "kicker" }, html("b", {}, "regard"), kicker),
    html("h1", { dir: "auto" }, title),
    rest,
  );
