// What to do, how far to trust that, and the cases behind it.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Table, usePage } from "../parts/tables.js";
import { clipped, distinct, figure, percent, same, spelled } from "../values.js";
import { Comparables, Contributions } from "./contributions.js";
import { Evidence, useLogged } from "./evidence.js";
import { LogButton } from "./log-button.js";
import { Outlook } from "./outlook.js";
import { RuleEffects, Rules, isForced } from "./rules.js";

export { isForced };

export const UNPRECEDENTED = 0.99; // The novelty from which the engine warns.
const ACTIONS = { kept: "Do", added: "Added", removed: "Left out" };

const has = (advice, code) => advice.reasons.some((reason) => reason.code === code);
const isRuledOut = (advice) => advice.solution == null && !advice.options.length && has(advice, "rule");
const isCosted = (advice) => advice.options[0]?.expected_cost != null;
export const lacksPrecedent = (advice) =>
  !isForced(advice) && (advice.solution == null || advice.novelty >= UNPRECEDENTED);
const isRated = (advice) => advice.options.some((option) => option.expected_reward != null);

export function solutionOf({ solution, interval }) {
  if (same(solution, [])) return "no further step";
  return interval ? figure(solution) : clipped(spelled(solution), 200);
}

export function verdictOf(advice) {
  if (isRuledOut(advice)) return "No advice under the rules";
  if (advice.solution == null && has(advice, "low_confidence")) return "No advice: not sure enough";
  return lacksPrecedent(advice) ? "No real precedent" : `Advice: ${solutionOf(advice)}`;
}

function sureness(advice) {
  if (advice.interval) {
    return `Nine times in ten, the truth should lie from ${advice.interval.map(figure).join(" to ")}.`;
  }
  if (same(advice.solution, []) || isForced(advice)) return null;
  const what = advice.steps.length ? "its first step is right"
    : isRated(advice) ? "it is the best option" : "it is right";
  const chance = `The chance that ${what} is ${percent(advice.confidence)}.`;
  if (isCosted(advice)) return `${chance} Advice here weighs what each mistake would cost.`;
  const isChosen = !has(advice, "exploration") && !has(advice, "sampled");
  return isChosen && advice.confidence < 0.5 ? `${chance} That is less than even, so it is only a guess.` : chance;
}

// The evidence is scored with learned weights, so only a search's `nearest` can give the best match.
function Novelty({ of: novelty, nearest = [] }) {
  if (novelty == null) return null;
  const best = Math.max(...nearest.map((match) => match.similarity));
  return html`<p>
    <meter aria-label="Novelty" value=${novelty} low="0.9" high=${UNPRECEDENTED} optimum="0" />
    ${" "}Novelty ${novelty.toFixed(2)}: ${percent(novelty)} of the cases have a closer neighbour than
    ${" "}this query has.${nearest.length > 0 && ` The best match has a similarity of ${best.toFixed(3)}.`}
  </p>`;
}

function Options({ of: advice }) {
  const { options } = advice;
  const [shown, pager] = usePage(options, 6, "options");
  const [rated, costed] = [isRated(advice), isCosted(advice)];
  const columns = ["Option", rated ? "Chance of being best" : "Chance",
    rated && "Expected reward", costed && "Expected cost", "Share of the nearest cases", "Evidence"];
  return html`<${Table} label="Options" columns=${columns} rows=${shown.map((option) => [
    clipped(spelled(option.solution), 200) || "An erased option", percent(option.probability),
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

// Every option's evidence, the best first. Erased cases have no id, and each of them stays.
function evidenceOf(advice, bench) {
  const all = advice.options.flatMap((option) => option.evidence).sort((a, b) => b.score - a.score);
  return distinct(all, (match) => (match.id == null ? match : JSON.stringify(bench.keyOf(match.case))));
}

function Grounds({ of: advice }) {
  const bench = useBench();
  if (advice.steps.length) return html`<${Steps} steps=${advice.steps} matches=${evidenceOf(advice, bench)} />`;
  if (!advice.options.length) return null;
  if (advice.interval) {
    return html`<${Comparables} rows=${advice.comparables} query=${advice.plan?.query ?? {}}
        features=${Object.keys(advice.weights ?? {})} />
      <h3>Evidence</h3><${Evidence} name="estimate" matches=${evidenceOf(advice, bench)} solutions />`;
  }
  return html`<${Options} of=${advice} /><${Outlook} of=${advice.outlook} /><${Contributions} of=${advice} />`;
}

// The schema's rules may have changed since a decision was logged, so only live advice lists them.
export function Advice({ of: advice, nearest, children }) {
  const [logged, lacking] = [useLogged(), lacksPrecedent(advice)];
  const Heading = logged ? "h3" : "h2";
  return html`<section class="card advice ${lacking ? "doubtful" : ""}" aria-label="Advice">
    <${Heading}><bdi>${verdictOf(advice)}</bdi><//>
    ${lacking && advice.solution != null && html`<p>
      No stored case is close enough to rely on. The nearest ones point
      ${" "}to <bdi>${solutionOf(advice)}</bdi>, but do not act on that alone.
    </p>`}
    <p>${!lacking && sureness(advice)} <span class="quiet">${!isForced(advice) && advice.reason}</span></p>
    <${RuleEffects} of=${advice} />
    <${Novelty} of=${advice.novelty} nearest=${nearest} />
    <${Grounds} of=${advice} />
    ${!logged && html`<${Rules} of=${advice} />`}
    ${children}
    ${!logged && html`<${LogButton} />`}
  </section>`;
}
