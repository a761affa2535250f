// A sentence above its translation, with a line between each two words that belong together.

const SVG = "http://www.w3.org/2000/svg";

// Returns the element of each span, by its start. Offsets count code points, as Python's do.
function writeWords(line, text, spans) {
  const characters = [...text];
  const words = new Map();
  let done = 0;
  let word;
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    if (start >= done) {
      word = document.createElement("span");
      word.textContent = characters.slice(start, end).join("");
      word.tabIndex = 0;
      line.append(characters.slice(done, start).join(""), word);
      done = end;
    }
    words.set(start, word);
  }
  line.append(characters.slice(done).join(""));
  return words;
}

export function drawAlignment(box, { source, translation, alignment }) {
  const above = writeWords(box.querySelector(".source"), source, alignment.map(([span]) => span));
  const below = writeWords(box.querySelector(".target"), translation, alignment.map(([, span]) => span));
  const middle = (word) => word.offsetLeft + word.offsetWidth / 2;
  const svg = box.querySelector("svg");
  const height = svg.clientHeight;

  const links = alignment.map(([[from], [to]]) => {
    const [top, bottom, path] = [above.get(from), below.get(to), document.createElementNS(SVG, "path")];
    const [x1, x2] = [middle(top), middle(bottom)];
    path.setAttribute("d", `M${x1},0 C${x1},${height / 2} ${x2},${height / 2} ${x2},${height}`);
    return [top, bottom, path];
  });
  svg.append(...links.map(([, , path]) => path));

  function light(word) {
    const lit = new Set(links.filter((link) => link.includes(word)).flat());
    for (const part of links.flat()) part.classList.toggle("lit", lit.has(part));
  }
  for (const type of ["pointerover", "focusin"]) box.addEventListener(type, ({ target }) => light(target));
  for (const type of ["pointerleave", "focusout"]) box.addEventListener(type, () => light(null));
}
