// One feature's similarity, drawn over the values that the cases have.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { counted, figure, isAmount, whole } from "../values.js";
import { Plot } from "./plot.js";

function Line({ name, points }) {
  const most = Math.max(...points.map((point) => point.cases), 1);
  const place = (at) => (at + 0.5) / points.length;
  const ends = [...new Set([0, Math.floor(points.length / 2), points.length - 1])];
  const draw = (x, y) => html`
    ${points.map(({ cases }, at) => cases > 0 && html`<rect x=${x(at / points.length)}
      width=${x(1 / points.length) - x(0)} y=${y(cases / most)} height=${y(0) - y(cases / most)} />`)}
    <polyline points=${points.map((point, at) => [x(place(at)), y(point.similarity)]).join(" ")} />`;
  const [first, last] = [points[0], points.at(-1)].map((x) => `${figure(x.similarity)} at ${figure(x.value)}`);
  return html`<${Plot} label=${`Similarity in ${name}: ${first}, and ${last}`} draw=${draw}
    ticks=${ends.map((at) => [place(at), figure(points[at].value)])} />`;
}

function Commonest({ name, points }) {
  const bench = useBench();
  return html`<ul class="commonest">${points.map(({ value, cases, similarity }) => html`<li>
    <bdi>${bench.say(name, value, 40)}</bdi>
    <span class="quiet">${counted(cases)}</span>
    <span class="bar" aria-hidden="true"><span style=${{ width: `${100 * similarity}%` }} /></span>
    <span>${similarity.toFixed(2)}</span>
  </li>`)}</ul>`;
}

export function Curve({ of: { feature: name, at, points, others, never, missing } }) {
  const bench = useBench();
  const drawn = isAmount(bench.feature(name)) && points.length > 1;
  const rest = Object.entries({ "with other values": others, never, missing }).filter(([, count]) => count);
  return html`<figure>
    <figcaption class="quiet">
      ${points.length > 0
        ? html`Similarity to <bdi>${bench.say(name, at, 60)}</bdi>${drawn && ", over the cases' values"}.`
        : "No case here has a value to draw."}
      ${rest.length > 0 && ` Not shown: ${rest.map(([what, count]) => `${whole(count)} ${what}`).join(", ")}.`}
    </figcaption>
    <${drawn ? Line : Commonest} ...${{ name, points }} />
  </figure>`;
}
