// The forms that change cases. What is typed in one is kept until it has been stored.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction } from "../calls.js";
import { formCalled, randomId } from "../forms.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Outcome } from "../parts/answers.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Dialog, closeDialog } from "../parts/frames.js";
import { differingPaths, fieldsOf, withTexts } from "../records.js";
import { go, state } from "../state.js";
import { counted, fromJson, own, same, typed, valueAt, withValue } from "../values.js";
import { Volatile } from "./case-parts.js";

const CONFLICT = 409;
const absent = (failure) => (failure.status === 404 ? null : Promise.reject(failure));

function RecordFields({ names, record, form }) {
  const bench = useBench();
  return names.map((name) => {
    const usual = typed(valueAt(record, name));
    const long = bench.texts.includes(name) || usual.includes("\n");
    const choices = long || name === bench.id ? [] : bench.seen(name).filter((x) => typeof x === "string");
    const hint = name === bench.schema.outcome && usual
      ? "A new value replaces the case's own outcome. To remove that, see its history below." : undefined;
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

// A form that also keeps what each field held `before` its typing began, for the service to check.
// `note` takes that value anew from a record.
function correctionForm(name, record) {
  const [form, began] = [formCalled(name), formCalled(`${name} began`)];
  const note = (field, holder) => began.field(field).onText(JSON.stringify(valueAt(holder, field) ?? null));
  return {
    texts: form.texts,
    before: (field) => fromJson(own(began.texts, field) ?? JSON.stringify(valueAt(record, field) ?? null)),
    note,
    field(field, usual) {
      const { value, onText } = form.field(field, usual);
      const type = (text) => {
        if (own(began.texts, field) === undefined) note(field, record);
        onText(text);
      };
      return { value, onText: type };
    },
    close() {
      began.clear();
      form.close();
    },
  };
}

export function Correction({ of: key, name, record, action }) {
  const bench = useBench();
  const form = correctionForm(name, record);
  // The user has now seen the other person's values, so saving again replaces them knowingly.
  async function tellOf(fields, failure) {
    if (failure.status !== CONFLICT) throw failure;
    const { case: latest } = await call("get", { key });
    const moved = fields.filter((field) => !same(form.before(field), valueAt(latest, field) ?? null));
    for (const field of moved) form.note(field, latest);
    const changes = moved.map((field) => `${field} to ${bench.say(field, valueAt(latest, field), 80)}`);
    throw new Error(`Someone else changed ${changes.join(", and ") || "this case"} while you were typing. ` +
      "Nothing was stored. Save again to store your values anyway, or cancel.");
  }
  async function correct() {
    const edits = Object.entries(form.texts).filter(([field, text]) => text !== typed(form.before(field)));
    const fields = edits.map(([field]) => field);
    const before = fields.reduce((all, field) => withValue(all, field, form.before(field) ?? undefined), record);
    const after = withTexts(bench, before, Object.fromEntries(edits));
    const paths = differingPaths(before, after);
    if (!paths.length) return "Nothing was changed.";
    const valuesIn = (holder) => Object.fromEntries(paths.map((path) => [path, valueAt(holder, path) ?? null]));
    const body = { key, changes: valuesIn(after), expected: valuesIn(before) };
    const { warnings = [] } = await call("correct", body).catch((failure) => tellOf(fields, failure));
    form.close();
    return [`Corrected ${counted(edits.length, "field")}.`, ...warnings].join(" ");
  }
  const names = fieldsOf(bench, [record]).filter((field) => !Object.hasOwn(key, field));
  return html`<${Form} onSubmit=${() => action.run(correct)}>
    <p class="quiet">The old values are not kept. The case keeps its count and its outcomes, unless its
      ${" "}solution changes: those then stay with a superseded copy.</p>
    <${RecordFields} ...${{ names, record, form }} />
    <div class="row"><button class="primary">Save</button><${Button} onClick=${form.close}>Cancel<//></div>
  <//>`;
}

export function Deletion({ of: key, name, past, action }) {
  async function remove() {
    await call("delete", { key });
    formCalled(name).close();
    const others = (each) => each && !same(each, key);
    go({ opened: null, compared: state.compared.filter(others), ...(!others(state.leftOut) && { leftOut: null }) });
  }
  return html`
    <p class="warning">
      This deletes the case and its outcomes, and cannot be undone. To keep it on record, supersede it.
      ${past.repeats?.length > 0 && " Its repeats stay, and the first of them takes its place."}
    </p>
    <${Button} onClick=${() => action.run(remove)}>Delete this case for good<//>`;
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
    <${Field} label=${LABELS.by} placeholder="the id of its successor, if any" ...${by} />
    <${Field} label=${LABELS.reason} ...${reason} />
    <button class="primary">Supersede this case</button>
  <//>`;
}
