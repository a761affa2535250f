// Translates as a person types. Their text only ever becomes text nodes and field values.

import { drawAlignment } from "./alignment.js";

const PAUSE_MS = 250;
const [source, target, text, key, translation, status, sentences] = [
  "source", "target", "text", "key", "translation", "status", "sentences",
].map((id) => document.getElementById(id));

let languages = [];
let underWay = new AbortController();
let timer;

async function call(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server can't be reached.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function report(message, failed = false) {
  status.textContent = message;
  status.classList.toggle("failed", failed);
}

function optionsFor(chosen) {
  return chosen.map(({ code, name }) => new Option(name, code)).sort((a, b) => a.text.localeCompare(b.text));
}

function offerTargets() {
  const sources = languages.filter(({ code }) => source.value === "auto" || code === source.value);
  const codes = new Set(sources.flatMap(({ targets }) => targets));
  const chosen = codes.has(target.value) ? target.value : [...codes].find((code) => code !== source.value);
  target.replaceChildren(...optionsFor(languages.filter(({ code }) => codes.has(code))));
  if (chosen) target.value = chosen;
}

function show(answer, asked) {
  translation.textContent = answer.text;
  translation.lang = asked.target;
  sentences.replaceChildren();
  for (const sentence of answer.sentences) {
    const item = document.getElementById("sentence").content.firstElementChild.cloneNode(true);
    const fields = { ...asked, q: sentence.source, source: answer.source };
    for (const input of item.querySelectorAll("input")) input.value = fields[input.name];
    sentences.append(item);
    drawAlignment(item.querySelector(".aligned"), sentence);
  }
}

async function translate() {
  underWay.abort(); // which also stops the server's work on it
  const { signal } = (underWay = new AbortController());
  const asked = { q: text.value, source: source.value, target: target.value, api_key: key.value };
  const nothing = { text: "", sentences: [] };
  translation.ariaBusy = true;
  try {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, signal };
    const answer = asked.q.trim() ? await call("page/translate", { ...request, body: JSON.stringify(asked) }) : nothing;
    show(answer, asked);
    report(answer.detected ? `Detected: ${answer.detected}` : "");
  } catch (error) {
    if (signal.aborted) return;
    show(nothing, asked);
    report(error.message, true);
  }
  translation.ariaBusy = false;
}

function translateSoon() {
  clearTimeout(timer);
  timer = setTimeout(translate, PAUSE_MS);
}

async function start() {
  const [offered, settings] = await Promise.all([call("languages"), call("frontend/settings")]);
  languages = offered;
  if (!languages.length) return report("This server has no model that translates. The API has its embeddings.");
  const sources = languages.filter(({ targets }) => targets.length);
  source.append(...(sources.length > 1 ? [new Option("Detect", "auto")] : []), ...optionsFor(sources));
  offerTargets();
  document.getElementById("key-field").hidden = !settings.keyRequired;
  document.getElementById("panes").hidden = false;
  source.addEventListener("input", offerTargets);
  document.addEventListener("input", translateSoon);
  text.focus();
}

start().catch((error) => report(error.message, true));
