// Why one case scores above another.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html, useEffect, useRef } from "../html.js";
import { Answer } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { Table } from "../parts/tables.js";
import { set, state } from "../state.js";
import { signed } from "../values.js";
import { CaseLink } from "./case-parts.js";
import { nameOf } from "./score.js";

function Verdict({ a, b, difference, rows }) {
  if (Math.abs(difference) < 1e-12) return html`<p>They tie.</p>`;
  const [ahead, behind] = difference > 0 ? [a, b] : [b, a];
  const cause = rows.find((row) => row.difference * difference > 0);
  return html`<p>
    Case <bdi>${ahead.id}</bdi> ranks above case <bdi>${behind.id}</bdi>
    ${" "}by ${Math.abs(difference).toFixed(4)}, most of all for <bdi>${nameOf(cause)}</bdi>.
  </p>`;
}

function Differences({ of: comparison }) {
  const bench = useBench();
  const { a, b, rows, difference } = comparison;
  const [keyA, keyB] = [a, b].map((match) => bench.keyOf(match.case));
  const said = (row, value) => (row.source === "feature" ? bench.say(row.name, value, 80) : "");
  const side = (row, value, similarity) =>
    html`<bdi>${said(row, value)}</bdi> <span class="quiet">(${similarity?.toFixed(2) ?? "not counted"})</span>`;
  return html`
    <${Verdict} ...${comparison} />
    <${Table} label="Differences" columns=${["Part", "Asked", "First", "Second", "First less second"]} rows=${[
      ["Case", "", ...[keyA, keyB].map((key) => html`<${CaseLink} of=${key} bare />`), ""],
      bench.identity.length > 0 && ["Partition", "", bench.nameOf(keyA), bench.nameOf(keyB), ""],
      ...rows.map((row) => [nameOf(row), said(row, row.query), side(row, row.a, row.similarity_a),
        side(row, row.b, row.similarity_b), signed(row.difference)]),
      ["Total", "", a.score.toFixed(4), b.score.toFixed(4), signed(difference)].map((x) => html`<b>${x}</b>`),
    ]} />`;
}

export function Comparison() {
  const bench = useBench();
  const [key_a, key_b] = state.compared.filter((key) => bench.covers(key));
  // The two are named, so whatever only chooses cases has no part in it.
  const { where, min_score, ...request } = bench.request;
  const found = useCall("compare", key_b && { ...request, key_a, key_b });
  const reveal = found.reply && JSON.stringify([found.body.key_a, found.body.key_b]);
  const node = useRef();
  useEffect(() => {
    if (reveal) node.current.scrollIntoView({ block: "nearest" });
  }, [reveal]);
  return key_b && html`<section class="card" aria-label="Comparison" ref=${node}>
    <div class="row">
      <h2 class="grow">Comparison</h2>
      <${Button} onClick=${() => set({ compared: [] })}>Stop comparing<//>
    </div>
    <${Answer} calls=${[found]} quiet>${found.reply && html`<${Differences} of=${found.reply} />`}<//>
  </section>`;
}
