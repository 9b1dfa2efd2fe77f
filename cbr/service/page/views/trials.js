// Evaluating the schema as it is being tried, and tuning it.
import { useBench } from "../bench.js";
import { startJob } from "../calls.js";
import { html } from "../html.js";
import { Button, Select } from "../parts/controls.js";
import { Table, usePage } from "../parts/tables.js";
import { entry, go, set, state } from "../state.js";
import { counted, figure, same, whole } from "../values.js";
import { Job } from "./job.js";
import { Report } from "./report.js";

const ENOUGH = 2000; // Tested cases give an accuracy to within about two points.

function methods({ count, schema }) {
  const folds = Math.ceil(count / ENOUGH);
  const limit = folds > 1 ? ENOUGH : undefined;
  const split = "random";
  return {
    ...(schema.time && { time: [limit ? `the latest ${whole(limit)} cases, by time` : "by time", { limit }] }),
    ...(limit && { some: [`about ${whole(limit)} cases, held out`, { split, folds, limit }] }),
    each: ["each case, left out in turn", { split }],
    tuned: [schema.time ? "by time, tuned as it goes" : "five folds, tuned inside each", { tune: true, limit }],
  };
}

function Evaluation() {
  const bench = useBench();
  const offered = methods(bench);
  const { method: chosen, text = false } = state.evaluation;
  const method = Object.hasOwn(offered, chosen) ? chosen : Object.keys(offered)[0];
  // Notes are often written afterwards, and give the answer away.
  const mixed = bench.texts.length > 0 && bench.features.length > 0;
  const only = mixed && !text ? bench.features.map(([name]) => name) : undefined;
  // Weights and ranking keys would override those that are tuned.
  const trial = method === "tuned" ? bench.draft : bench.trial;
  const body = { identity: bench.partition, only, ...trial, ...offered[method][1] };
  return html`<section class="card" aria-label="Evaluation">
    <h2>Evaluate</h2>
    <div class="row">
      <${Select} label="Test" value=${method} onChoice=${(name) => set(entry("evaluation", "method", name))}
        options=${Object.entries(offered).map(([name, [words]]) => [name, words])} />
      <${Button} onClick=${() => startJob("evaluate", body)}>Evaluate<//>
    </div>
    ${mixed && html`<label>
      <input type="checkbox" checked=${text} onChange=${() => set(entry("evaluation", "text", !text))} />
      ${" "}Ask with each case's text too. Tick this only if it is known before the decision.
    </label>`}
    <${Job} route="evaluate" body=${body} show=${(reply) => html`<${Report} of=${reply} />`} />
  </section>`;
}

function Tuned({ schema }) {
  const bench = useBench();
  const draft = { features: schema.features, ranking: schema.ranking, reuse: schema.reuse };
  const names = Object.keys(schema.features).filter((name) => bench.feature(name));
  const weight = (name) => bench.weightOf(name, schema);
  const [shown, pager] = usePage(names.sort((a, b) => weight(b) - weight(a)), 10, "weights");
  const tried = same(state.draft, draft);
  return html`
    <p>
      It advises by ${schema.reuse.method === "vote" ? "a vote" : "kriging"}, lists ${counted(schema.ranking.k)},
      ${" "}and drops ${counted(names.filter((name) => !weight(name)).length, "feature")}. Nothing is stored.
    </p>
    <${Table} label="Tuned weights" columns=${["Feature", "Stored weight", "Tuned weight"]}
      rows=${shown.map((name) => [name, figure(bench.weightOf(name, bench.stored)), figure(weight(name))])} />
    ${pager}
    <${Button} class="primary" aria-disabled=${tried} onClick=${() => go({ draft, weights: {}, ranking: {} })}>
      ${tried ? "This is being tried" : "Try it in place of your changes"}
    <//>`;
}

function Tuning() {
  const body = { identity: useBench().partition };
  return html`<section class="card" aria-label="Tuning">
    <h2>Tune</h2>
    <p class="quiet">Learns weights, curves and a method from these cases, starting from the stored schema.</p>
    <${Button} onClick=${() => startJob("tune", body)}>Tune<//>
    <${Job} route="tune" body=${body} show=${(reply) => html`<${Tuned} schema=${reply.schema} />`} />
  </section>`;
}

export const Trials = () => useBench().solution.length
  ? html`<${Evaluation} /><${Tuning} />`
  : html`<p class="quiet">Evaluating and tuning need a schema with a solution.</p>`;
