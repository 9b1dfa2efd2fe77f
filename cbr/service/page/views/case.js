// One case, opened over any view.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction, useCall } from "../calls.js";
import { html } from "../html.js";
import { Answer, Outcome } from "../parts/answers.js";
import { Button } from "../parts/controls.js";
import { Dialog, Disclosure } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { go, state } from "../state.js";
import { mayWrite } from "../token.js";
import { changed, own } from "../values.js";
import { Correction, Deletion, Supersession } from "./case-forms.js";
import { CaseLink, Rewards, Solution, Volatile } from "./case-parts.js";
import { History, NewOutcome } from "./outcomes.js";

function Fields({ record }) {
  const bench = useBench();
  const row = ([name, value]) => [name, html`<div class="lines">${bench.say(name, value)}</div>`];
  return html`<h3>Record</h3>
    <${Table} label="Record" columns=${["Field", "Value"]} rows=${Object.entries(record).map(row)} />`;
}

function Changes({ of: key, record, outcomes, past, superseded, action }) {
  const reinstate = async () => {
    await call("reinstate", { key });
    return "The case is in use again.";
  };
  if (!mayWrite()) return html`<p class="quiet">Your token allows reading, and no changes.</p>`;
  const inUse = { "Record an outcome": NewOutcome, Correct: Correction, Supersede: Supersession };
  const forms = Object.entries({ ...(!superseded && inUse), Delete: Deletion }).map(([summary, Form]) => {
    const name = JSON.stringify([summary, key]);
    return html`<${Disclosure} key=${name} ...${{ name, summary }}>
      <${Volatile} /><${Form} of=${key} ...${{ name, record, outcomes, past, action }} />
    <//>`;
  });
  return html`${superseded && html`<${Button} onClick=${() => action.run(reinstate)}>Reinstate<//>`}${forms}`;
}

function Case({ of: key, reply: { case: stored, outcomes, superseded } }) {
  const bench = useBench();
  const action = useAction();
  const record = changed(stored, "_cbr", undefined);
  const parts = { of: key, record, outcomes, past: stored._cbr ?? {}, superseded, action };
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
    <${Changes} ...${parts} />
    <${Outcome} of=${action} />
    <${History} ...${parts} />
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
