// One or two figures over a run of periods. The second line is dashed, so colour is not needed.
import { html } from "../html.js";

const [LEFT, TOP, WIDTH, HEIGHT] = [42, 8, 310, 100];

// The runs of periods that have a value, so that no line is drawn across a gap.
function runsOf(values) {
  const runs = [[]];
  values.forEach((value, at) => (value === null ? runs.push([]) : runs.at(-1).push(at)));
  return runs.filter((run) => run.length);
}

// What a line shows, for those who cannot see it.
function course({ name, values }, labels, show) {
  const places = runsOf(values).flat();
  const ends = [...new Set([places[0], places.at(-1)])].map((at) => places.length && `${show(values[at])} at ${labels[at]}`);
  return `${name}: ${places.length ? ends.join(", and in the end ") : "none"}.`;
}

export function PeriodChart({ labels, lines, span, show, hint }) {
  const all = [...span, ...lines.flatMap(({ values }) => values).filter((value) => value !== null)];
  const [low, high, last] = [Math.min(...all), Math.max(...all), labels.length - 1];
  const x = (at) => LEFT + WIDTH * (last ? at / last : 0.5);
  const y = (value) => TOP + (HEIGHT * (high - value)) / (high - low);
  const draw = ({ values }, place) => html`<g class=${`line-${place}`}>${runsOf(values).map((run) => html`
    <polyline points=${run.map((at) => `${x(at)},${y(values[at])}`).join(" ")} />
    ${run.map((at) => html`<circle cx=${x(at)} cy=${y(values[at])} r="2.5">
      <title>${labels[at]}: ${show(values[at])}</title>
    </circle>`)}`)}</g>`;
  return html`<figure>
    <svg class="plot periods" role="img" viewBox=${`0 0 ${LEFT + WIDTH + 8} ${TOP + HEIGHT + 20}`}
      aria-label=${lines.map((line) => course(line, labels, show)).join(" ")}>
      ${[low, high].map((value) => html`
        <line class="rule" x1=${LEFT} x2=${LEFT + WIDTH} y1=${y(value)} y2=${y(value)} />
        <text x=${LEFT - 6} y=${y(value) + 3} text-anchor="end">${show(value)}</text>`)}
      ${[...new Set([0, last])].map((at) => html`
        <text x=${x(at)} y=${y(low) + 16} text-anchor=${!last ? "middle" : at ? "end" : "start"}>${labels[at]}</text>`)}
      ${lines.map(draw)}
    </svg>
    <figcaption>
      <p class="legend">${lines.map(({ name }, place) => html`<span><i class=${`line-${place}`} />${name}</span>`)}</p>
      <p class="quiet">${hint}</p>
    </figcaption>
  </figure>`;
}
