// What to do, how far to trust that, and the cases behind it.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Disclosure } from "../parts/frames.js";
import { Table, usePage } from "../parts/tables.js";
import { clipped, counted, distinct, figure, own, percent, same, spelled, valueAt } from "../values.js";
import { CaseLink, RewardsOf, Solution } from "./case-parts.js";

const UNPRECEDENTED = 0.99; // The novelty from which the engine warns.
const [MOST_CASES, MOST_ADJUSTMENTS] = [5, 4];
const ACTIONS = { kept: "Do", added: "Added", removed: "Left out" };

export const isForced = (advice) => advice.reasons.some(({ context }) => "force" in context);
const isRuledOut = (advice) => advice.solution == null && !advice.options.length && advice.reasons.length > 0;
const lacksPrecedent = (advice) =>
  !isForced(advice) && (advice.solution == null || advice.novelty >= UNPRECEDENTED);
const isRated = (advice) => advice.options.some((option) => option.expected_reward != null);

export function solutionOf({ solution, interval }) {
  if (same(solution, [])) return "no further step";
  return interval ? figure(solution) : clipped(spelled(solution), 200);
}

export function verdictOf(advice) {
  if (isRuledOut(advice)) return "No advice under the rules";
  return lacksPrecedent(advice) ? "No real precedent" : `Advice: ${solutionOf(advice)}`;
}

function sureness(advice) {
  if (advice.interval) {
    return `Nine times in ten, the truth should lie from ${advice.interval.map(figure).join(" to ")}.`;
  }
  if (same(advice.solution, []) || isForced(advice)) return null;
  const what = advice.steps.length ? "its first step is right"
    : isRated(advice) ? "it is the best option" : "it is right";
  const doubt = advice.confidence < 0.5 ? " That is less than even, so it is only a guess." : "";
  return `The chance that ${what} is ${percent(advice.confidence)}.${doubt}`;
}

function Novelty({ of: novelty, nearest }) {
  if (novelty == null || !nearest.length) return null;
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

const signed = (number) => (number > 0 ? "+" : "") + figure(number);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// An appraiser's grid. The features that move the values most have a column each.
function Comparables({ rows }) {
  const bench = useBench();
  const sizes = new Map();
  for (const row of rows) {
    for (const [name, move] of Object.entries(row.adjustments)) {
      if (name !== "other") sizes.set(name, (sizes.get(name) ?? 0) + row.weight * Math.abs(move));
    }
  }
  const names = [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a)).slice(0, MOST_ADJUSTMENTS);
  const cells = (row) => {
    const moves = names.map((name) => own(row.adjustments, name));
    const rest = Object.entries(row.adjustments).filter(([name]) => !names.includes(name));
    return [
      html`<${CaseLink} of=${bench.keyOf(row.case)} bare />`, figure(row.value),
      ...moves.map((move, at) => move != null && html`${signed(move)}${" "}
        <span class="quiet">(has <bdi>${clipped(spelled(valueAt(row.case, names[at])), 30)}</bdi>)</span>`),
      rest.length > 0 && signed(sum(rest.map(([, move]) => move))), figure(row.adjusted), percent(row.weight),
    ];
  };
  return html`<h3>Comparables</h3>
    <p class="quiet">Each case's value is adjusted for how it differs. Their weighted mean is the estimate.</p>
    <${Table} label="Comparables" wide rows=${rows.map(cells)}
      columns=${["Case", "Value", ...names, "Other", "Adjusted", "Weight"]} />`;
}

function Contributions({ of: { contributions, options: [first] } }) {
  const leading = contributions.filter((term) => term.source === "case").slice(0, MOST_CASES);
  if (!leading.length) return null;
  const rest = contributions.filter((term) => !leading.includes(term));
  const parts = {
    "The other cases": rest.filter((term) => term.source === "case" || term.name === "other cases"),
    "How the query differs from them": rest.filter((term) => term.source === "adjustment"),
    "What holds overall": rest.filter((term) => term.source === "prior" && term.name !== "other cases"),
  };
  const rows = [
    ...leading.map((term) => [html`Case <bdi>${term.name}</bdi>`, signed(term.value)]),
    ...Object.entries(parts).map(([name, terms]) => terms.length > 0 && [name, signed(sum(terms.map((x) => x.value)))]),
  ];
  const what = first.expected_reward == null ? "share" : "expected reward";
  return html`<${Disclosure} name="contributions" summary=${`What its ${what} is made of`}>
    <${Table} label="Contributions" columns=${["Part", "Adds"]} rows=${rows} />
  <//>`;
}

function Grounds({ of: advice }) {
  const bench = useBench();
  if (!advice.steps.length && !advice.interval) {
    return advice.options.length > 0 && html`<${Options} of=${advice} /><${Contributions} of=${advice} />`;
  }
  const all = advice.options.flatMap((option) => option.evidence).sort((a, b) => b.score - a.score);
  const matches = distinct(all, (match) => JSON.stringify(bench.keyOf(match.case)));
  if (advice.steps.length) return html`<${Steps} steps=${advice.steps} matches=${matches} />`;
  return html`<${Comparables} rows=${advice.comparables} />
    <h3>Evidence</h3><${Evidence} name="estimate" matches=${matches} solutions />`;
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
