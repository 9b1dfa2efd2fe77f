// Why one case scores above another: the totals, and then the parts that differ most.
import { useBench } from "../bench.js";
import { html, useEffect, useRef } from "../html.js";
import { Answer } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { useAsked } from "../requests.js";
import { set, state } from "../state.js";
import { clipped, counted, signed } from "../values.js";
import { CaseLink } from "./case-parts.js";
import { nameOf } from "./score.js";

const LEADING = 5;

function Verdict({ a, b, difference, rows }) {
  const bench = useBench();
  const [ahead, behind] = (difference < 0 ? [b, a] : [a, b]).map((match) =>
    html`<${CaseLink} of=${bench.keyOf(match.case)} />`);
  const cause = rows.find((row) => row.difference * difference > 0);
  if (Math.abs(difference) < 1e-12 || !cause) return html`<p>${ahead} and ${behind} tie.</p>`;
  return html`<p>
    ${ahead} ranks above ${behind} by ${Math.abs(difference).toFixed(4)}, most of all for <bdi>${nameOf(cause)}</bdi>.
  </p>`;
}

function Differences({ of: comparison }) {
  const bench = useBench();
  const { a, b, rows, difference } = comparison;
  const title = (match) =>
    `Case ${clipped(match.id, 20)}${bench.isWide ? ` in ${bench.nameOf(bench.keyOf(match.case))}` : ""}`;
  const columns = ["Part", "Asked", title(a), title(b), "Lead of the first"];
  const said = (row, value) => row.source === "feature" && html`<bdi>${bench.say(row.name, value, 80)}</bdi>`;
  const side = (row, value, similarity) =>
    html`${said(row, value)} <span class="quiet">(${similarity?.toFixed(2) ?? "not counted"})</span>`;
  const cells = (row) => [nameOf(row), said(row, row.query), side(row, row.a, row.similarity_a),
    side(row, row.b, row.similarity_b), signed(row.difference)];
  // The rows come with the largest difference first. The few that are no features always show.
  const minor = rows.slice(LEADING).filter((row) => row.source === "feature");
  const rest = minor.length > 1 ? minor : [];
  const others = counted(rest.length, "other feature");
  return html`
    <${Verdict} ...${comparison} />
    <${Table} label="Differences" columns=${columns} rows=${[
      ["Total", "", a.score.toFixed(4), b.score.toFixed(4), signed(difference)].map((x) => x && html`<b>${x}</b>`),
      ...rows.filter((row) => !rest.includes(row)).map(cells),
      rest.length > 0 && [others, "", "", "", signed(rest.reduce((sum, row) => sum + row.difference, 0))],
    ]} />
    ${rest.length > 0 && html`<${Disclosure} name="other differences" summary=${`The ${others}`}>
      <${Table} label="Other differences" columns=${columns} rows=${rest.map(cells)} />
    <//>`}`;
}

export function Comparison() {
  const [key_a, key_b] = state.compared;
  const found = useAsked("compare", key_b !== undefined && { key_a, key_b });
  const pair = found.reply && JSON.stringify([found.body.key_a, found.body.key_b]);
  const node = useRef();
  // As much of it comes into view as can while the box that was ticked stays there too.
  useEffect(() => {
    if (!pair) return;
    node.current.scrollIntoView({ block: "nearest" });
    if (document.activeElement.closest(".matches")) document.activeElement.scrollIntoView({ block: "nearest" });
  }, [pair]);
  return key_b && html`<section class="card comparison" aria-label="Comparison" ref=${node}>
    <div class="row">
      <h3 class="grow">Comparison</h3>
      <${Button} onClick=${() => set({ compared: [] })}>Stop comparing<//>
    </div>
    <${Answer} calls=${[found]} quiet>${found.reply && html`<${Differences} of=${found.reply} />`}<//>
  </section>`;
}
