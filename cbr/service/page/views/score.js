// A score as a bar of its parts, and the plain names of those.
import { html } from "../html.js";
import { own, signed } from "../values.js";

const COLOURS = 7; // As style.css has them.
const NAMES = {
  leg: { bm25: "keywords", splade: "related keywords", dense: "meaning", mentions: "exact mentions" },
  signal: {
    temporal: "recency", salience: "importance", outcome: "how it went", confidence: "trust",
    text_match: "found by keywords", vector_match: "found by meaning", cross_encoder: "close reading",
  },
};

export const nameOf = ({ source, name }) =>
  source === "feature" ? name : `(${own(own(NAMES, source), name) ?? name})`;

// The parts that count most among these matches. Each has a colour to itself.
export function leadingParts(matches) {
  const sums = new Map();
  for (const row of matches.flatMap((match) => match.breakdown).filter((x) => x.value > 0)) {
    sums.set(nameOf(row), (sums.get(nameOf(row)) ?? 0) + row.value);
  }
  return [...sums.keys()].sort((a, b) => sums.get(b) - sums.get(a)).slice(0, COLOURS).sort();
}

export function ScoreBar({ of: { score, breakdown }, leading }) {
  const sum = (rows) => rows.reduce((total, row) => total + row.value, 0);
  const gains = breakdown.filter((row) => row.value > 0);
  const rest = gains.filter((row) => !leading.includes(nameOf(row)));
  const parts = gains.filter((row) => !rest.includes(row))
    .map((row) => [nameOf(row), row.value, `part-${leading.indexOf(nameOf(row))}`]);
  if (rest.length) parts.push([rest.length > 1 ? `${rest.length} others` : nameOf(rest[0]), sum(rest), "part"]);
  // What is subtracted comes off every part alike, so the bar is as long as the score.
  const scale = (100 * Math.max(score, 0)) / sum(gains);
  return html`
    <div class="bar" role="img" aria-label=${`Score ${score.toFixed(4)}`}>
      ${parts.map(([, value, colour]) => html`<span class=${colour} style=${{ width: `${scale * value}%` }} />`)}
    </div>
    <p class="legend">
      ${parts.map(([name, value, colour]) =>
        html`<span><i class=${colour} /><bdi>${name}</bdi> ${value.toFixed(2)}</span>`)}
      ${breakdown.filter((row) => row.value < 0).map((row) =>
        html`<span><bdi>${nameOf(row)}</bdi> ${signed(row.value, 2)}</span>`)}
    </p>`;
}
