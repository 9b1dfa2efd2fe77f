// What the audit finds, each finding with the action that settles it.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { startJob, useAction, useCall } from "../calls.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Outcome } from "../parts/answers.js";
import { Button, Form, ValueField } from "../parts/controls.js";
import { usePage } from "../parts/tables.js";
import { entry, set, state } from "../state.js";
import { mayWrite } from "../token.js";
import { counted, figure, own, same, whole } from "../values.js";
import { CaseLink, Rewards, Solution, Volatile } from "./case-parts.js";
import { Job } from "./job.js";
import { Texts } from "./texts.js";

const LISTED = 8;

// A finding's cases are read as they are now, so it shows as settled whoever settled it.
const useCase = (key, more) => ({ key, ...useCall("get", { key, ...more }) });

function Party({ of: { key, reply, error }, children }) {
  return html`<div class="party">
    <div class="row">
      <${CaseLink} of=${key} />
      ${reply && html`<${Solution} of=${reply.case} /><${Rewards} outcomes=${reply.outcomes} />`}
      ${reply?.superseded && html`<span class="tag">superseded</span>`}
      ${error && html`<span class="tag bad">${error.status === 404 ? "deleted" : "unavailable"}</span>`}
      <span class="row end">${mayWrite() && reply && !error && children}</span>
    </div>
    ${reply && html`<${Texts} of=${reply} />`}
  </div>`;
}

function useSettling() {
  const { id } = useBench();
  const action = useAction();
  const button = (text, route, body, done) => html`<${Button} onClick=${() => action.run(async () => {
    await call(route, body);
    return `Case ${own(body.key, id)} is ${done}.`;
  })}>${text}<//>`;
  const undo = (key) => button("Reinstate", "reinstate", { key }, "in use again");
  return { button, undo, said: html`<${Outcome} of=${action} />` };
}

function Differences({ of: records }) {
  const bench = useBench();
  const shown = [bench.id, ...bench.texts];
  const both = (name) => records.map((record) => own(record, name));
  const differing = [...new Set(records.flatMap(Object.keys))]
    .filter((name) => !shown.includes(name) && !same(...both(name)))
    .map((name) => `${name} ${both(name).map((value) => bench.say(name, value, 40)).join(" against ")}`);
  return differing.length > 0 && html`<p>
    <b>They differ in: </b><bdi>${differing.slice(0, LISTED).join("; ")}</bdi>
    ${differing.length > LISTED && `; and ${differing.length - LISTED} more`}.
  </p>`;
}

function Pair({ of: pair, kind }) {
  const { button, undo, said } = useSettling();
  const sides = [useCase(pair.a), useCase(pair.b)];
  const standing = sides.every((side) => side.reply && !side.reply.superseded && !side.error);
  function choice(side, other) {
    if (side.reply?.superseded) return undo(side.key);
    const body = { key: other.key, by: side.key, reason: `${kind}, found by an audit` };
    return standing && button("Keep this one", "supersede", body, "superseded");
  }
  return html`<li>
    <span class="quiet">Similarity ${pair.similarity.toFixed(3)}</span>
    ${sides.map((side, at) => html`<${Party} of=${side}>${choice(side, sides[1 - at])}<//>`)}
    ${sides.every((side) => side.reply) && html`<${Differences} of=${sides.map((side) => side.reply.case)} />`}
    ${said}
  </li>`;
}

function Stale({ of: { key, age } }) {
  const { button, undo, said } = useSettling();
  const found = useCase(key, { history: true });
  const seen = found.reply?.case._cbr?.seen;
  return html`<li>
    <span class="quiet">Age ${figure(age)} at the audit.${seen != null && ` Last confirmed: ${seen}.`}</span>
    <${Party} of=${found}>${found.reply?.superseded ? undo(key) : html`
      ${button("Still true", "confirm", { key }, "confirmed, and ages from now")}
      ${button("Supersede", "supersede", { key, reason: "stale, found by an audit" }, "superseded")}`}
    <//>
    ${said}
  </li>`;
}

function Findings({ title, about, items, View, kind }) {
  const [shown, pager] = usePage(items, 5, title.toLowerCase(), "partition");
  return html`<section class="card" aria-label=${title}>
    <h2>${title}: ${whole(items.length)}</h2>
    <p class="quiet">${about}</p>
    <ul class="findings">
      ${shown.map((item) => html`<${View} key=${JSON.stringify(item)} of=${item} kind=${kind} />`)}
    </ul>
    ${pager}
  </section>`;
}

const KEEPING = "Keeping one supersedes the other, whose outcomes then stop counting.";

const findings = (report, { max_age }) => html`
  <p>${counted(report.cases.length)} examined. ${!mayWrite() && "Your token allows reading, and no changes."}</p>
  ${mayWrite() && html`<${Volatile} />`}
  <${Findings} title="Contradictions" kind="a contradiction" View=${Pair} items=${report.contradictions}
    about=${`Nearly the same problem, with different answers. ${KEEPING}`} />
  <${Findings} title="Duplicates" kind="a duplicate" View=${Pair} items=${report.duplicates}
    about=${`Nearly the same problem and answer. ${KEEPING}`} />
  ${max_age == null
    ? html`<p class="quiet">Stale cases were not looked for. Give an age to find them.</p>`
    : html`<${Findings} title="Stale cases" View=${Stale} items=${report.stale}
      about=${`Not seen, rated or confirmed within ${max_age} days or ticks of the partition's latest.`} />`}`;

export function Audit() {
  const { threshold, max_age } = state.audit;
  const body = { identity: useBench().partition, threshold, max_age };
  const setting = (key) => ({ label: LABELS[key], value: body[key], onValue: (value) => set(entry("audit", key, value)) });
  return html`
    <${Form} class="card row" aria-label="Audit" onSubmit=${() => startJob("audit", body)}>
      <${ValueField} inputmode="decimal" usual=${0.98} ...${setting("threshold")} />
      <${ValueField} inputmode="decimal" placeholder="days or ticks" ...${setting("max_age")} />
      <button class="primary">Run the audit</button>
    <//>
    <${Job} route="audit" body=${body} show=${findings} />`;
}
