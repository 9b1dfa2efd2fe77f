// The partition's logged decisions, the newest first.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { Answer } from "../parts/answers.js";
import { Button, Link } from "../parts/controls.js";
import { Table } from "../parts/tables.js";
import { entry, set, state } from "../state.js";
import { clipped, counted, figure, isMapping, own, same, spelled } from "../values.js";
import { solutionOf } from "./advice.js";
import { OpenDecision } from "./decision.js";
import { LogFilter, NoDecisions, filtersOf, timeOf } from "./log-filter.js";

const FILTERS = ["since", "until", "id"];
// The service gives the latest so many, each with its evidence, so the list cannot grow for ever.
const [STEP, MOST] = [20, 200];

function gistOf({ query, arguments: { text, vector } }, bench) {
  const fields = Object.entries(query).filter(([name]) => !bench.identity.includes(name));
  const parts = [text, vector && "a vector", ...fields.map(([name, value]) => `${name} ${clipped(spelled(value), 30)}`)];
  return clipped(parts.filter(Boolean).join(", "), 100);
}

function feedbackOf({ reward, solution, advice, answered }) {
  if (reward === null) return html`<span class="quiet">none yet</span>`;
  if (answered) return html`the right answer was <bdi>${clipped(spelled(solution), 40)}</bdi>`;
  const instead = !same(solution, advice.solution) && solution != null;
  return html`reward ${figure(reward)}${instead && html`, for <bdi>${clipped(spelled(solution), 40)}</bdi>`}`;
}

function List({ decisions }) {
  const bench = useBench();
  const row = (decision) => [
    html`<${Link} to=${entry("log", "open", decision.key)}>${timeOf(decision.at)}<//>`,
    html`<bdi>${bench.nameOf(decision.key)}</bdi>`,
    decision.erased ? html`<span class="tag">erased</span>` : html`<bdi>${gistOf(decision, bench)}</bdi>`,
    decision.advice.solution == null ? html`<span class="quiet">no advice</span>`
      : html`<bdi class="solution">${clipped(solutionOf(decision.advice), 60)}</bdi>`,
    feedbackOf(decision),
  ];
  return html`<${Table} label="Decisions" rows=${decisions.map(row)}
    columns=${["When", bench.isWide && "Partition", "Query", "Advice", "Feedback"]} />`;
}

export function Decisions() {
  const bench = useBench();
  const filters = filtersOf(FILTERS);
  const [wanted, open] = [own(state.log, "shown"), own(state.log, "open")];
  const limit = Number.isInteger(wanted) && wanted > STEP ? Math.min(wanted, MOST) : STEP;
  // One more than is shown tells whether there are older ones.
  const found = useCall("decisions", { identity: bench.partition, ...filters, limit: limit + 1 });
  const all = found.reply?.decisions.toReversed() ?? [];
  const hasOlder = all.length > 0 && all.length === found.body.limit;
  const decisions = hasOlder ? all.slice(0, -1) : all;
  const status = decisions.length > 0 &&
    `${hasOlder ? "The latest " : ""}${counted(decisions.length, "decision")}, the newest first.`;
  return html`
    <section class="card" aria-label="Logged decisions">
      <h2>Logged decisions</h2>
      <${LogFilter} names=${FILTERS} />
      <${Answer} calls=${[found]} status=${status}>
        ${found.reply && !all.length && html`<${NoDecisions} filtered=${Object.keys(filters).length > 0} />`}
        ${all.length > 0 && html`<${List} decisions=${decisions} />`}
        ${hasOlder && (decisions.length < MOST
          ? html`<${Button} onClick=${() => set(entry("log", "shown", decisions.length + STEP))}>Show older ones<//>`
          : html`<p>The list stops at ${MOST}. To see older decisions, give an earlier time under To.</p>`)}
      <//>
    </section>
    ${isMapping(open) && html`<${OpenDecision} key=${JSON.stringify(open)} of=${open} />`}`;
}
