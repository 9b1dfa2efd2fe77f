// What to do, how far to trust that, and the cases behind it.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Disclosure } from "../parts/frames.js";
import { Table, usePage } from "../parts/tables.js";
import { clipped, counted, distinct, figure, percent, same, spelled } from "../values.js";
import { CaseLink, RewardsOf, Solution } from "./case-parts.js";

const UNPRECEDENTED = 0.99; // The novelty from which the engine warns.
const ACTIONS = { kept: "Do", added: "Added", removed: "Left out" };

const lacksPrecedent = (advice) => advice.solution == null || advice.novelty >= UNPRECEDENTED;
const isRated = (advice) => advice.options.some((option) => option.expected_reward != null);

export function solutionOf({ solution, interval }) {
  if (same(solution, [])) return "no further step";
  return interval ? figure(solution) : clipped(spelled(solution), 200);
}

export const verdictOf = (advice) =>
  lacksPrecedent(advice) ? "No real precedent" : `Advice: ${solutionOf(advice)}`;

function sureness(advice) {
  if (advice.interval) {
    return `Nine times in ten, the truth should lie from ${advice.interval.map(figure).join(" to ")}.`;
  }
  if (same(advice.solution, [])) return null;
  const what = advice.steps.length ? "its first step is right"
    : isRated(advice) ? "it is the best option" : "it is right";
  const doubt = advice.confidence < 0.5 ? " That is less than even, so it is only a guess." : "";
  return `The chance that ${what} is ${percent(advice.confidence)}.${doubt}`;
}

function Novelty({ of: novelty, nearest }) {
  if (novelty == null) return null;
  const best = Math.max(...nearest.map((match) => match.similarity));
  return html`<p>
    <meter aria-label="Novelty" value=${novelty} low="0.9" high=${UNPRECEDENTED} optimum="0" />
    ${" "}Novelty ${novelty.toFixed(2)}: ${percent(novelty)} of the cases have a closer neighbour than
    ${" "}this query has. The best match has a similarity of ${best.toFixed(3)}.
  </p>`;
}

function EvidenceList({ matches, solutions }) {
  const bench = useBench();
  const [shown, pager] = usePage(matches, 10, "evidence");
  return html`<ul class="evidence">${shown.map((match) => {
    const key = bench.keyOf(match.case);
    return html`<li key=${JSON.stringify(key)}>
      <${CaseLink} of=${key} /> <span class="quiet">score ${match.score.toFixed(2)}</span>
      ${" "}${solutions && html`<${Solution} of=${match.case} />`} <${RewardsOf} of=${key} />
    </li>`;
  })}</ul>${pager}`;
}

function Evidence({ name, matches, count = matches.length, solutions }) {
  if (!matches.length) return "no cases";
  const summary = counted(count) + (count > matches.length ? `, the best ${matches.length}` : "");
  return html`<${Disclosure} name=${`evidence ${name}`} summary=${summary}>
    <${EvidenceList} ...${{ matches, solutions }} />
  <//>`;
}

function Options({ of: advice }) {
  const { options } = advice;
  const [shown, pager] = usePage(options, 6, "options");
  const [rated, costed] = [isRated(advice), options[0].expected_cost != null];
  const columns = ["Option", rated ? "Chance of being best" : "Chance",
    rated && "Expected reward", costed && "Expected cost", "Share of the nearest cases", "Evidence"];
  return html`<${Table} label="Options" columns=${columns} rows=${shown.map((option) => [
    clipped(spelled(option.solution), 200), percent(option.probability),
    figure(option.expected_reward), figure(option.expected_cost), percent(option.support),
    html`<${Evidence} name=${JSON.stringify(option.solution)} matches=${option.evidence} count=${option.cases} />`,
  ])} />${pager}`;
}

function Steps({ steps, matches }) {
  let place = 0;
  const row = (step, at) => [
    step.action === "removed" ? "" : ++place, spelled(step.step), ACTIONS[step.action],
    percent(step.support), step.reason,
    html`<${Evidence} name=${`step ${at}`} matches=${matches.filter((x) => step.precedents.includes(x.id))} />`,
  ];
  return html`<${Table} label="Steps" rows=${steps.map(row)}
    columns=${["No.", "Step", "Verdict", "Weighted share of the plans", "Why", "Evidence"]} />`;
}

function Grounds({ of: advice }) {
  const bench = useBench();
  if (!advice.steps.length && !advice.interval) return advice.options.length > 0 && html`<${Options} of=${advice} />`;
  const all = advice.options.flatMap((option) => option.evidence).sort((a, b) => b.score - a.score);
  const matches = distinct(all, (match) => JSON.stringify(bench.keyOf(match.case)));
  if (advice.steps.length) return html`<${Steps} steps=${advice.steps} matches=${matches} />`;
  return html`<h3>Evidence</h3><${Evidence} name="estimate" matches=${matches} solutions />`;
}

export function Advice({ of: advice, nearest, children }) {
  const lacking = lacksPrecedent(advice);
  return html`<section class="card advice ${lacking ? "doubtful" : ""}" aria-label="Advice">
    <h2><bdi>${verdictOf(advice)}</bdi></h2>
    ${lacking && advice.solution != null && html`<p>
      No stored case is close enough to rely on. The nearest ones point
      ${" "}to <bdi>${solutionOf(advice)}</bdi>, but do not act on that alone.
    </p>`}
    <p>${!lacking && sureness(advice)} <span class="quiet">${advice.reason}</span></p>
    <${Novelty} of=${advice.novelty} nearest=${nearest} />
    <${Grounds} of=${advice} />
    ${children}
  </section>`;
}
