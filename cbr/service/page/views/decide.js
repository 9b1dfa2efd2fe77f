// The query beside its answer: the advice first, and then the cases behind it.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Answer, Warnings } from "../parts/answers.js";
import { Panes } from "../parts/frames.js";
import { useAsked } from "../requests.js";
import { counted, figure, typed, whole } from "../values.js";
import { Advice, UNPRECEDENTED, isForced, verdictOf } from "./advice.js";
import { NextQuestion, WhatIf } from "./follow-ups.js";
import { Matches } from "./matches.js";
import { emptiness } from "./partitions.js";
import { QueryForm } from "./query-form.js";
import { QuerySummary } from "./query.js";

const CLOSE = 0.9; // Where cases crowd together, even a query that is this similar to one may be novel.
const FLOORS = { min_score: "score", min_similarity: "similarity" };
const floorsOf = (plan) => Object.entries(FLOORS).filter(([key]) => plan.ranking[key] != null);

// `unbounded` is the same query's answer without any least score.
function whyNone(bench, { plan }, unbounded) {
  if (!bench.count) return emptiness(bench);
  if (bench.count === 1 && bench.leftOut) return "The only case here is the one that is left out.";
  if (unbounded.waiting || unbounded.error) return "No case matches.";
  const best = unbounded.reply?.matches[0];
  if (!best) return plan.text ? "No case here has any of these words." : "No case here can be compared.";
  return floorsOf(plan).map(([key, name]) =>
    `No case reaches the ${LABELS[key].toLowerCase()} of ${plan.ranking[key]}. ` +
    `The best has ${figure(best[name])}.`).join(" ");
}

function found({ matches, exact, tied }) {
  const some = matches.length === 1 ? "the best match" : `the ${whole(matches.length)} best matches`;
  const ties = tied ? ` ${counted(tied)} tie for the last place.` : "";
  return exact
    ? `Found ${some}.${ties}`
    : `Found ${counted(matches.length, "similar case")}. Closer ones may have been passed over.${ties}`;
}

// A text's score is relative to the other hits, so only the novelty tells that none of them is close.
function whyFar({ matches }, { novelty } = {}) {
  const best = matches.reduce((most, match) => Math.max(most, match.similarity), 0);
  return novelty >= UNPRECEDENTED && best < CLOSE &&
    `Nothing close was found. The best match has a similarity of ${best.toFixed(2)}, ` +
    "and nearly every stored case has a closer neighbour than that.";
}

// A step that is neither in a nearby plan nor a prerequisite has no effect, and may be mistyped.
function idleSteps({ schema }, { reply, body }) {
  const { requires = {} } = schema.reuse ?? {};
  const known = [...(reply?.steps ?? []).map(({ step }) => step), ...Object.entries(requires).flat(2)];
  const names = new Set(known.map((step) => typed(step).toLowerCase()));
  const isSaid = (step) => reply.warnings?.some((warning) => warning.includes(JSON.stringify(step)));
  return (body?.done ?? []).filter((step) => !names.has(typed(step).toLowerCase()) && !isSaid(step)).map((step) =>
    `None of the nearest plans has the step ${JSON.stringify(step)}. Check it, and put commas between steps.`);
}

function invitation(bench) {
  if (!bench.count) return emptiness(bench);
  return `${counted(bench.count)} here. Fill in any field, or start from a stored case.`;
}

export function Decide() {
  const bench = useBench();
  const isAdvised = bench.solution.length > 0;
  const result = useAsked("retrieve", bench.hasQuery);
  const advice = useAsked("recommend", bench.hasQuery && isAdvised);
  const novelty = useAsked("novelty", bench.hasQuery && !isAdvised);
  const none = result.reply?.matches.length === 0;
  const floored = none && floorsOf(result.reply.plan).length > 0;
  const unbounded = useAsked("retrieve", floored && { k: 1, min_score: null, min_similarity: null });

  const far = result.reply && !none && whyFar(result.reply, advice.reply ?? novelty.reply);
  let status = invitation(bench);
  if (result.reply) status = none ? whyNone(bench, result.reply, unbounded) : far || found(result.reply);
  const advised = result.reply && advice.reply && (!none || isForced(advice.reply)) && advice.reply;
  const gist = result.waiting || advice.waiting || novelty.waiting
    ? "Waiting for the service…"
    : (result.error ?? advice.error)?.message ?? (advised ? verdictOf(advised) : status);
  const results = html`
    <${QuerySummary} />
    <${Answer} calls=${[result, advice, { waiting: novelty.waiting }]} status=${status}>
      ${advised && html`<${Advice} of=${advised} nearest=${result.reply.matches}>
        <${WhatIf} advice=${advised} />
      <//>`}
      <${Warnings} of=${[result, advice].flatMap((each) => each.reply?.warnings ?? [])} />
      <${Warnings} of=${idleSteps(bench, advice)} />
      ${!none && html`<${NextQuestion} />`}
      ${result.reply && html`<${Matches} of=${result.reply} areFar=${Boolean(far)} />`}
    <//>`;
  return html`<${Panes} label="Results" ...${{ gist, results }}><${QueryForm} /><//>`;
}
