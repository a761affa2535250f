// A drawing as a file that looks the same without the page's style sheet.
import { html, svg } from "./dom.js";

const PAINT = ["fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width"];
const TYPE = ["font-family", "font-size", "font-weight", "text-anchor", "dominant-baseline"];
const MARGIN = 16;
const LONGEST_SIDE = 16000; // browsers refuse a larger canvas

function standalone(drawing) {
  const copy = drawing.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  drawing.querySelectorAll("*").forEach((part, index) => {
    const style = getComputedStyle(part);
    for (const name of part.tagName === "text" ? [...PAINT, ...TYPE] : PAINT) {
      copies[index].setAttribute(name, style.getPropertyValue(name));
    }
  });
  const [width, height] = [drawing.width, drawing.height].map((length) => length.baseVal.value + 2 * MARGIN);
  const paper = svg("rect", { width, height, fill: getComputedStyle(document.body).backgroundColor });
  const moved = svg("g", { transform: `translate(${MARGIN} ${MARGIN})` }, [...copy.childNodes]);
  const text = new XMLSerializer().serializeToString(
    svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, paper, moved),
  );
  return text.replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "\ufffd"); // XML has no way to write these
}

async function rasterised(text) {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const zoom = Math.min(3, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = html("canvas", { width: Math.round(image.width * zoom), height: Math.round(image.height * zoom) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

export async function saveAs(kind, drawing, title) {
  const text = standalone(drawing);
  const file = kind === "SVG" ? new Blob([text], { type: "image/svg+xml" }) : await rasterised(text);
  const name = title
    .match(/[\p{L}\p{N}]+/gu)
    .slice(0, 8)
    .join("-");
  html("a", { href: URL.createObjectURL(file), download: `${name}.${kind}`.toLowerCase() }).click();
}
