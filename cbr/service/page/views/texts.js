// A match's free text, with the words that matched.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { clipped, typed, valueAt } from "../values.js";

// An excerpt has one space for each run of white space. This gives those runs, in its order.
function gapsOf(excerpt, text) {
  const flat = text.trim().split(/\s+/).join(" ");
  const start = flat.indexOf(excerpt.replace(/^…|…$/g, ""));
  const before = flat.slice(0, start).split(" ").length - 1;
  return start < 0 ? [] : (text.trim().match(/\s+/g) ?? []).slice(before);
}

function marked({ text, highlights }, original) {
  const gaps = gapsOf(text, original).values();
  const letters = [...text].map((x) => (x === " " ? gaps.next().value ?? x : x)); // Offsets count code points.
  const cuts = [0, ...highlights.flat(), letters.length];
  return cuts.slice(1).map((end, at) => {
    const part = letters.slice(cuts[at], end).join("");
    return at % 2 ? html`<mark>${part}</mark>` : part;
  });
}

export function Texts({ of: { case: record, excerpt } }) {
  return useBench().texts.map((name) => {
    const text = typed(valueAt(record, name));
    const shown = excerpt?.field === name ? marked(excerpt, text) : clipped(text.trim(), 300);
    return text && html`<blockquote class="lines"><b class="quiet">${name}: </b><bdi>${shown}</bdi></blockquote>`;
  });
}
