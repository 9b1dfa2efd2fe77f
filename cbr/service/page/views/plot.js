// A plot of shares from 0 to 1, over a line from 0 to 1. `draw` is given the place of each.
import { html } from "../html.js";

const [LEFT, TOP, WIDTH] = [34, 8, 320];

export function Plot({ label, ticks, height = 70, draw }) {
  const x = (share) => LEFT + share * WIDTH;
  const y = (share) => TOP + (1 - share) * height;
  const anchor = (share) => (share < 0.1 ? "start" : share > 0.9 ? "end" : "middle");
  return html`<svg class="plot" role="img" aria-label=${label} viewBox=${`0 0 ${x(1) + 8} ${y(0) + 18}`}>
    ${[0, 0.5, 1].map((share) => html`
      <line class="rule" x1=${x(0)} x2=${x(1)} y1=${y(share)} y2=${y(share)} />
      <text x=${x(0) - 6} y=${y(share) + 4} text-anchor="end">${share}</text>`)}
    ${ticks.map(([share, text]) =>
      html`<text x=${x(share)} y=${y(0) + 15} text-anchor=${anchor(share)}>${text}</text>`)}
    ${draw(x, y)}
  </svg>`;
}
