// The forms that change cases. What is typed in one is kept until it has been stored.
import { call } from "../api.js";
import { isAmount, useBench } from "../bench.js";
import { useAction } from "../calls.js";
import { html } from "../html.js";
import { Outcome } from "../parts/answers.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Dialog, closeDialog } from "../parts/frames.js";
import { entry, go, set, state } from "../state.js";
import { amount, changed, counted, isMapping, own, typed, valueAt, valueLike, withValue } from "../values.js";
import { Volatile } from "./case-parts.js";

function formCalled(name) {
  const texts = own(state.forms, name) ?? {};
  return {
    texts,
    field: (field, usual = "") => ({
      value: own(texts, field) ?? usual,
      onText: (text) => set(entry("forms", name, changed(own(state.forms, name), field, text))),
    }),
    close: () => set({ ...entry("forms", name, undefined), ...entry("unfolded", name, undefined) }),
  };
}

const randomId = () => `p${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
const absent = (failure) => (failure.status === 404 ? null : Promise.reject(failure));

// A typed value gets the kind that the field has in this case, or in others, or by its role.
function withTexts(bench, record, texts) {
  function read(name, text) {
    const feature = bench.feature(name);
    if (feature && isAmount(feature)) return valueLike(0, text, name);
    const worded = bench.holdsLabels(name) || bench.texts.includes(name);
    const byRole = worded ? "" : bench.isPlan && bench.solution.includes(name) ? [""] : undefined;
    const value = valueLike(valueAt(record, name) ?? bench.seen(name)[0] ?? byRole, text, name);
    return worded && typed(value) !== text.trim() ? text.trim() : value; // 1.10 is not the label 1.1.
  }
  const put = (result, [name, text]) => withValue(result, name, read(name, text));
  return Object.entries(texts).reduce(put, record);
}

// The schema's fields, and whatever else these records hold.
function fieldsOf(bench, records) {
  const holds = (name) => bench.fields.some((field) => field.startsWith(`${name}.`));
  const leaves = (holder, path) => Object.entries(holder).flatMap(([name, value]) =>
    isMapping(value) && holds(path + name) ? leaves(value, `${path}${name}.`) : [path + name]);
  return [...new Set([...bench.fields, ...records.flatMap((record) => leaves(record, ""))])];
}

function RecordFields({ names, record, form }) {
  const bench = useBench();
  return names.map((name) => {
    const usual = typed(valueAt(record, name));
    const long = bench.texts.includes(name) || usual.includes("\n");
    const choices = long || name === bench.id ? [] : bench.seen(name).filter((x) => typeof x === "string");
    const hint = name === bench.schema.outcome && usual
      ? "A new value replaces the case's first outcome. Emptying this does not remove that." : undefined;
    return html`<${Field} label=${name} hint=${hint} as=${long ? "textarea" : "input"} choices=${choices}
      placeholder=${name === bench.id ? "made up if left empty" : undefined} ...${form.field(name, usual)} />`;
  });
}

export function NewCase() {
  const bench = useBench();
  const [form, action] = [formCalled("add"), useAction()];
  async function add() {
    // With its id in the form, a second try after a lost reply cannot store the case twice.
    const id = own(form.texts, bench.id)?.trim() || randomId();
    const typedIn = withTexts(bench, {}, { ...bench.partition, ...form.texts, [bench.id]: id });
    const key = bench.keyOf(typedIn);
    if (bench.scored.every((name) => valueAt(typedIn, name) == null)) {
      throw new Error("No query could find this case. Give a value for a feature, or some text.");
    }
    form.field(bench.id).onText(id);
    if (await call("get", { key }).catch(absent)) {
      throw new Error(`There is a case ${id} already. Give another id, or open that one and correct it.`);
    }
    const { warnings } = await call("add", { records: [typedIn] });
    form.close();
    if (warnings) return `Stored as case ${id}. ${warnings.join(" ")}`;
    go({ dialog: null, opened: key });
  }
  return html`<${Dialog} title="Add a case" onClose=${closeDialog}>
    <${Volatile} />
    <${Form} onSubmit=${() => action.run(add)}>
      <${RecordFields} names=${fieldsOf(bench, bench.examples.slice(0, 1))} record=${bench.partition} form=${form} />
      <div class="row"><button class="primary">Add</button><${Button} onClick=${form.close}>Clear<//></div>
    <//>
    <${Outcome} of=${action} />
  <//>`;
}

export function Correction({ of: key, name, record, action }) {
  const bench = useBench();
  const form = formCalled(name);
  async function correct() {
    const edits = Object.entries(form.texts).filter(([x, text]) => text !== typed(valueAt(record, x)));
    if (!edits.length) return "Nothing was changed.";
    // Read anew, so that others' changes to the remaining fields stand.
    const latest = await call("get", { key });
    if (latest.superseded) throw new Error("The case was superseded meanwhile. Reinstate it first.");
    const records = [withTexts(bench, latest.case, Object.fromEntries(edits))];
    const { warnings = [] } = await call("add", { records });
    form.close();
    return [`Corrected ${counted(edits.length, "field")}.`, ...warnings].join(" ");
  }
  const names = fieldsOf(bench, [record]).filter((field) => !Object.hasOwn(key, field));
  return html`<${Form} onSubmit=${() => action.run(correct)}>
    <p class="quiet">The old values are not kept. The case keeps its count and its outcomes, unless its
      solution changes: those then stay with a superseded copy.</p>
    <${RecordFields} ...${{ names, record, form }} />
    <div class="row"><button class="primary">Save</button><${Button} onClick=${form.close}>Cancel<//></div>
  <//>`;
}

export function NewOutcome({ of: key, name, outcomes, action }) {
  const [worst, best] = useBench().rewardRange;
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
    <${Field} label="Reward" required hint=${`From ${worst}, the worst, to ${best}.`} ...${reward} />
    <${Field} label="When" placeholder="now" hint="A date such as 2025-03-31, or a tick." ...${at} />
    <button class="primary">Record</button>
  <//>`;
}

export function Supersession({ of: key, name, action }) {
  const form = formCalled(name);
  const [by, reason] = ["by", "reason"].map((field) => form.field(field));
  async function supersede() {
    await call("supersede", { key, by: by.value.trim() || null, reason: reason.value.trim() || null });
    form.close();
    return "The case is superseded.";
  }
  return html`<${Form} onSubmit=${() => action.run(supersede)}>
    <p class="quiet">This takes the case out of use. It stays readable, and can be reinstated.</p>
    <${Field} label="By case" placeholder="the id of its successor, if any" ...${by} />
    <${Field} label="Reason" ...${reason} />
    <button class="primary">Supersede this case</button>
  <//>`;
}
