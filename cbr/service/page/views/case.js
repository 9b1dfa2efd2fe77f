// One case, opened over any view.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction, useCall } from "../calls.js";
import { html } from "../html.js";
import { Answer, Outcome } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { Dialog, Disclosure } from "../parts/frames.js";
import { Table, usePage } from "../parts/tables.js";
import { go, state } from "../state.js";
import { mayWrite } from "../token.js";
import { changed, counted, figure, own, spelled, valueAt } from "../values.js";
import { Correction, NewOutcome, Supersession } from "./case-forms.js";
import { CaseLink, Rewards, Solution, Volatile } from "./case-parts.js";

// The engine files a record that a case took in as an event of that case.
const TAKEN_IN = { "merged:": "Merged into it: record ", "folded:": "Condensed into it: case " };

function happening({ event_id: id, id: repeat }) {
  if (repeat !== undefined) return id ? `Outcome ${id} of the repeat ${repeat}` : `Repeated as ${repeat}`;
  if (id === null) return "An older outcome, kept as a mean";
  const prefix = Object.keys(TAKEN_IN).find((each) => id.startsWith(each));
  if (prefix) return TAKEN_IN[prefix] + id.slice(prefix.length);
  return id ? `Outcome ${id}` : "Its own outcome";
}

function History({ record, outcomes, past }) {
  const { schema } = useBench();
  const unrated = [...(past.outcomes ?? []), ...(past.repeats ?? [])].filter((event) => event.reward === null);
  const events = [...outcomes, ...unrated].reverse();
  const [shown, pager] = usePage(events, 10, "history");
  const times = { Happened: valueAt(record, schema.time), "Last confirmed": past.seen };
  return html`
    <h3>Outcomes and history</h3>
    <p>
      It stands for ${counted(past.count ?? 1, "experience")}, with ${counted(outcomes.length, "outcome")}.
      ${Object.entries(times).map(([what, at]) => at != null && ` ${what}: ${spelled(at)}.`)}
    </p>
    ${events.length > 0 && html`<${Table} label="History" columns=${["What", "Reward", "When"]}
      rows=${shown.map((event) => [happening(event), figure(event.reward), spelled(event.at)])} />`}
    ${pager}`;
}

function Fields({ record }) {
  const bench = useBench();
  const row = ([name, value]) => [name, html`<div class="lines">${bench.say(name, value)}</div>`];
  return html`<h3>Record</h3>
    <${Table} label="Record" columns=${["Field", "Value"]} rows=${Object.entries(record).map(row)} />`;
}

function Changes({ of: key, record, outcomes, superseded, action }) {
  const reinstate = async () => {
    await call("reinstate", { key });
    return "The case is in use again.";
  };
  if (!mayWrite()) return html`<p class="quiet">Your token allows reading, and no changes.</p>`;
  if (superseded) return html`<${Button} onClick=${() => action.run(reinstate)}>Reinstate<//>`;
  const forms = { "Record an outcome": NewOutcome, Correct: Correction, Supersede: Supersession };
  return Object.entries(forms).map(([summary, Form]) => {
    const name = JSON.stringify([summary, key]);
    return html`<${Disclosure} ...${{ name, summary }}>
      <${Volatile} /><${Form} of=${key} ...${{ name, record, outcomes, action }} />
    <//>`;
  });
}

function Case({ of: key, reply: { case: stored, outcomes, superseded } }) {
  const bench = useBench();
  const action = useAction();
  const record = changed(stored, "_cbr", undefined);
  return html`
    <div class="row">
      <${Solution} of=${record} /><${Rewards} outcomes=${outcomes} />
      <bdi class="quiet grow">${bench.identity.length > 0 && `in ${bench.nameOf(key)}`}</bdi>
      <${Button} onClick=${() => bench.startFrom(record)}>Start from this case<//>
    </div>
    ${superseded && html`<p class="warning">
      Superseded${superseded.by && html` by <${CaseLink} of=${superseded.by} />`}, so it takes no part
      ${" "}in advice. ${superseded.reason && html`Reason: <bdi>${superseded.reason}</bdi>`}
    </p>`}
    <${Changes} of=${key} ...${{ record, outcomes, superseded, action }} />
    <${Outcome} of=${action} />
    <${History} ...${{ record, outcomes }} past=${stored._cbr ?? {}} />
    <${Fields} record=${record} />`;
}

export function OpenCase() {
  const key = state.opened;
  const found = useCall("get", { key, history: true });
  const title = html`Case <bdi>${own(key, useBench().id)}</bdi>`;
  return html`<${Dialog} title=${title} onClose=${() => go({ opened: null })}>
    <${Answer} calls=${[found]}>${found.reply && html`<${Case} of=${key} reply=${found.reply} />`}<//>
  <//>`;
}
