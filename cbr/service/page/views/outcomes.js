// A case's outcomes and history, and the forms that record, change and remove an outcome.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { formCalled, randomId } from "../forms.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { Table, usePage } from "../parts/tables.js";
import { valueFor } from "../records.js";
import { mayWrite } from "../token.js";
import { amount, changed, counted, figure, spelled, typed, valueAt } from "../values.js";

// The engine files a record that a case took in as an event of that case.
const TAKEN_IN = {
  "merged:": "Merged into it: record ", "folded:": "Condensed into it: case ", "merged-from:": "Merged into it: outcome ",
};
const prefixOf = (id) => Object.keys(TAKEN_IN).find((each) => id.startsWith(each));

function happening({ event_id: id, id: repeat }) {
  if (repeat !== undefined) return id ? `Outcome ${id} of the repeat ${repeat}` : `Repeated as ${repeat}`;
  if (id === null) return "An older outcome, kept as a mean";
  const prefix = prefixOf(id);
  if (prefix) return TAKEN_IN[prefix] + id.slice(prefix.length);
  return id ? `Outcome ${id}` : "Its own outcome";
}

function RewardField(input) {
  const [worst, best] = useBench().rewardRange;
  return html`<${Field} label=${LABELS.reward} required hint=${`From ${worst}, the worst, to ${best}.`} ...${input} />`;
}

export function NewOutcome({ of: key, name, outcomes, action }) {
  const form = formCalled(name);
  const [reward, at] = ["reward", "at"].map((field) => form.field(field));
  async function record() {
    // A second try with the same values has the same id, and so counts once.
    const event = form.field(JSON.stringify([reward.value, at.value]));
    const event_id = event.value || randomId();
    event.onText(event_id);
    await call("outcomes", { key, reward: amount(reward.value), at: amount(at.value), event_id });
    form.close();
    const known = outcomes.some((each) => each.event_id === event_id);
    return known ? "That outcome had been stored, and counts once." : "The outcome is recorded.";
  }
  return html`<${Form} onSubmit=${() => action.run(record)}>
    <${RewardField} ...${reward} />
    <${Field} label=${LABELS.at} placeholder="now" hint="A date such as 2025-03-31, or a tick." ...${at} />
    <button class="primary">Record</button>
  <//>`;
}

// The outcome in a record is changed in the record. One that came with a merge gives way to a new one.
async function changeOutcome(bench, key, { event_id, reward, at }, text) {
  const field = bench.schema.outcome;
  const { case: record, outcomes } = await call("get", { key });
  if (!outcomes.some((each) => each.event_id === event_id && each.id === undefined && each.reward === reward)) {
    throw new Error("Someone else has changed or removed this outcome. Nothing was stored: check the history again.");
  }
  if (event_id === "" && valueAt(record, field) != null && text.trim()) {
    const changes = { [field]: valueFor(bench, record, field, text) };
    return call("correct", { key, changes, expected: { [field]: valueAt(record, field) } });
  }
  const isRecorded = event_id !== "" && !prefixOf(event_id);
  const id = isRecorded ? event_id : `changed ${event_id || "own"}`;
  await call("outcomes", { key, reward: amount(text), at, event_id: id });
  return isRecorded || call("delete_outcome", { key, event_id });
}

function Amendment({ of: caseKey, name, outcome, action }) {
  const bench = useBench();
  const form = formCalled(name);
  const reward = form.field("reward", typed(outcome.reward));
  const key = outcome.id === undefined ? caseKey : changed(caseKey, bench.id, outcome.id);
  const run = (act, said) => action.run(async () => {
    await act();
    form.close();
    return said;
  });
  const save = () => run(() => changeOutcome(bench, key, outcome, reward.value), "The outcome is changed.");
  const remove = () => run(() => call("delete_outcome", { key, event_id: outcome.event_id }), "The outcome is removed.");
  return html`<${Form} aria-label=${happening(outcome)} onSubmit=${save}>
    <${RewardField} ...${reward} />
    <div class="row"><button class="primary">Save the reward</button><${Button} onClick=${remove}>Remove the outcome<//></div>
  <//>`;
}

export function History({ of: key, record, outcomes, past, superseded, action }) {
  const { schema } = useBench();
  const unrated = [...(past.outcomes ?? []), ...(past.repeats ?? [])].filter((event) => event.reward === null);
  const events = [...outcomes, ...unrated].reverse();
  const [shown, pager] = usePage(events, 10, "history");
  const times = { Happened: valueAt(record, schema.time), "Last confirmed": past.seen };
  function amendment(outcome) {
    const name = JSON.stringify(["outcome", key, outcome.id, outcome.event_id]);
    return outcome.reward !== null && outcome.event_id !== null && html`
      <${Disclosure} key=${name} name=${name} summary="Change or remove">
        <${Amendment} of=${key} ...${{ name, outcome, action }} />
      <//>`;
  }
  return html`
    <h3>Outcomes and history</h3>
    <p>
      It stands for ${counted(past.count ?? 1, "experience")}, with ${counted(outcomes.length, "outcome")}.
      ${Object.entries(times).map(([what, at]) => at != null && ` ${what}: ${spelled(at)}.`)}
    </p>
    ${events.length > 0 && html`<${Table} label="History"
      columns=${["What", "Reward", "When", mayWrite() && !superseded && outcomes.length > 0 && "If it is wrong"]}
      rows=${shown.map((event) => [happening(event), figure(event.reward), spelled(event.at), amendment(event)])} />`}
    ${pager}`;
}
