// The query beside its answer: the advice first, and then the cases behind it.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { Answer, Warnings } from "../parts/answers.js";
import { Panes } from "../parts/frames.js";
import { counted, figure, whole } from "../values.js";
import { Advice, isForced, verdictOf } from "./advice.js";
import { Comparison } from "./comparison.js";
import { NextQuestion, WhatIf } from "./follow-ups.js";
import { Matches } from "./matches.js";
import { emptiness } from "./partitions.js";
import { QueryForm } from "./query-form.js";
import { QuerySummary } from "./query.js";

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
    `No case reaches the least ${name} of ${plan.ranking[key]} (${key}). ` +
    `The best has ${figure(best[name])}.`).join(" ");
}

function found({ matches, exact, tied }) {
  const some = matches.length === 1 ? "the best match" : `the ${whole(matches.length)} best matches`;
  const ties = tied ? ` ${counted(tied)} tie for the last place.` : "";
  return exact
    ? `Found ${some}.${ties}`
    : `Found ${counted(matches.length, "similar case")}. Closer ones may have been passed over.${ties}`;
}

function invitation(bench) {
  if (!bench.count) return emptiness(bench);
  return `${counted(bench.count)} here. Fill in any field, or start from a stored case.`;
}

export function Decide() {
  const bench = useBench();
  const request = bench.hasQuery && bench.request;
  const result = useCall("retrieve", request);
  const advice = useCall("recommend", request && bench.solution.length && { ...request, ...bench.choice });
  const none = result.reply?.matches.length === 0;
  const floored = none && floorsOf(result.reply.plan).length > 0;
  const unbounded = useCall("retrieve", floored && { ...result.body, k: 1, min_score: null, min_similarity: null });

  let status = invitation(bench);
  if (result.reply) status = none ? whyNone(bench, result.reply, unbounded) : found(result.reply);
  const advised = result.reply && advice.reply && (!none || isForced(advice.reply)) && advice.reply;
  const gist = result.waiting || advice.waiting
    ? "Waiting for the service…"
    : (result.error ?? advice.error)?.message ?? (advised ? verdictOf(advised) : status);
  const results = html`
    <${QuerySummary} />
    <${Answer} calls=${[result, advice]} status=${status}>
      ${advised && html`<${Advice} of=${advised} nearest=${result.reply.matches}>
        <${WhatIf} advice=${advised} />
      <//>`}
      <${Warnings} of=${[result, advice].flatMap((each) => each.reply?.warnings ?? [])} />
      ${!none && html`<${NextQuestion} />`}
      ${request && html`<${Comparison} />`}
      ${result.reply && html`<${Matches} of=${result.reply} />`}
    <//>`;
  return html`<${Panes} label="Results" ...${{ gist, results }}><${QueryForm} /><//>`;
}
