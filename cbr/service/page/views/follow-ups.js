// What to find out next, and what would change the advice.
import { useBench } from "../bench.js";
import { html, useState } from "../html.js";
import { Answer } from "../parts/answers.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { requestFor, useAsked } from "../requests.js";
import { go, hold, state } from "../state.js";
import { amountOrSpan, clipped, distinct, jsonOrText, own, percent, same, spelled, typed } from "../values.js";
import { solutionOf } from "./advice.js";
import { CaseLink } from "./case-parts.js";

const SUGGESTED = 6;

const NotKnown = () => state.unknown.length > 0 && html`<p class="row quiet">
  <span class="grow">Not known: <bdi>${clipped(state.unknown.join(", "), 200)}</bdi></span>
  <${Button} onClick=${() => go({ unknown: [] })}>Ask these again<//>
</p>`;

export function NextQuestion() {
  const bench = useBench();
  const { unknown } = state;
  const open = bench.solution.length && bench.count && bench.given.length < bench.features.length;
  const found = useAsked("next_question", open);
  const { query } = bench;
  const isOpen = ({ feature, values }) =>
    values.length > 1 && !unknown.includes(feature) && own(query, feature) === undefined;
  const next = found.reply?.questions.find(isOpen);
  if (!next && !found.error) return html`<${NotKnown} />`;
  return html`<section class="card" aria-label="Next question">
    <${Answer} calls=${[found]} quiet>${next && html`
      <h2>Next question: what is <bdi>${next.feature}</bdi>?</h2>
      <p class="quiet">${next.gain >= 0.005
        ? `Knowing it should remove about ${percent(next.gain)} of the doubt.`
        : "No feature that is left is likely to settle much."}</p>
      <div class="row">
        ${next.values.map((value) => html`
          <${Button} onClick=${() => go(bench.asking({ [next.feature]: value }))}>
            ${bench.say(next.feature, value, 30)}
          <//>`)}
        <${Button} onClick=${() => go({ unknown: [...unknown, next.feature] })}>Not known<//>
      </div>`}
    <//>
    <${NotKnown} />
  </section>`;
}

function Edits({ advice, found: { reply, body } }) {
  const bench = useBench();
  const change = ([name, value]) => html`<div>
    <bdi>${name}</bdi> from <bdi>${bench.say(name, own(body.query, name), 80)}</bdi>
    ${" "}to <bdi>${bench.say(name, value, 80)}</bdi>
  </div>`;
  const row = (edit) => [
    Object.entries(edit.changes).map(change),
    html`<bdi>${solutionOf({ ...advice, solution: edit.solution })}</bdi>
      ${!edit.has_precedent && html` <span class="tag doubtful">no real precedent</span>`}`,
    edit.has_precedent && percent(edit.confidence),
    html`<${CaseLink} of=${bench.keyOf(edit.case)} />`,
    html`<${Button} onClick=${() => go(bench.asking(edit.changes))}>Try it<//>`,
  ];
  return reply.edits.length > 0 && html`<${Table} label="Changes" rows=${reply.edits.map(row)}
    columns=${["Change", "Advice then", !advice.interval && "Confidence", "As in", "Query"]} />`;
}

function Wish({ advice }) {
  const bench = useBench();
  const text = state.wish;
  const [wish, setWish] = useState(null);
  const label = advice.interval ? "An estimate to reach, or low..high"
    : bench.isPlan ? "A step to include" : "Another advice";
  // A search is long, so it is not made anew for every change of the query.
  const request = requestFor(bench, "what_if");
  const wanted = same(wish?.request, request) && { solution: wish.solution };
  const found = useAsked("what_if", wanted, { labels: { solution: label } });
  const known = [...advice.options.map((x) => x.solution), ...bench.seen(bench.schema.solution)];
  const others = advice.interval || bench.isPlan ? []
    : distinct(known, typed).filter((x) => typed(x) !== typed(advice.solution)).slice(0, SUGGESTED);
  const read = advice.interval ? amountOrSpan : jsonOrText;
  return html`
    <div class="row">${others.map((solution) => html`
      <${Button} aria-pressed=${Boolean(found.body) && same(wish.solution, solution)}
        onClick=${() => setWish({ request, solution })}>Make it ${clipped(spelled(solution), 40)}<//>`)}
    </div>
    <${Form} class="row" onSubmit=${() => setWish({ request, solution: read(text.trim()) })}>
      <${Field} label=${label} required value=${text} onText=${(typedIn) => hold({ wish: typedIn })} />
      <button>Find changes</button>
    <//>
    <${Answer} calls=${[found]} status=${found.reply?.reason}>
      ${found.reply && html`<${Edits} ...${{ advice, found }} />`}
    <//>`;
}

export const WhatIf = ({ advice }) => useBench().given.length > 0 && html`
  <${Disclosure} name="what if" summary="What would change the advice?"><${Wish} advice=${advice} /><//>`;
