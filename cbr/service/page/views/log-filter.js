// What the Decisions and Monitor views share: the times to show, and how to start a log.
import { useBench } from "../bench.js";
import { formCalled } from "../forms.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Button, Field, Form, Link } from "../parts/controls.js";
import { go, state } from "../state.js";
import { mayWrite } from "../token.js";
import { amount, own, spelled } from "../values.js";

const FILTERS = {
  since: { label: LABELS.since, placeholder: "2025-03-31, or a tick", read: amount },
  until: { label: LABELS.until, placeholder: "2025-04-30, or a tick", read: amount },
  id: { label: "Decision id", read: (text) => text.trim() || undefined },
};

// Anyone can edit the address, so a filter that is no text is passed over.
const textOf = (name) => (typeof own(state.log, name) === "string" ? state.log[name] : "");

// The filters that are set, as keys of a request.
export const filtersOf = (names) => Object.fromEntries(
  names.map((name) => [name, FILTERS[name].read(textOf(name))]).filter(([, value]) => value !== undefined));

// The clock's times come with seconds and a zone.
export const timeOf = (at) =>
  spelled(at).replace(/^(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?(Z|\+00:00)$/, "$1 $2 UTC");

// Each request reads the whole log, so the filters apply when they are sent and not as they are typed.
export function LogFilter({ names }) {
  const form = formCalled(`${state.view} filters`);
  function apply(changes) {
    const texts = Object.keys(FILTERS).map((name) => [name, (changes[name] ?? textOf(name)).trim()]);
    form.clear();
    go({ log: Object.fromEntries(texts.filter(([, text]) => text)) });
  }
  const showAll = () => apply(Object.fromEntries(names.map((name) => [name, ""])));
  return html`<${Form} class="row log-filter" aria-label="Filters" onSubmit=${() => apply(form.texts)}>
    ${names.map((name) => html`<${Field} label=${FILTERS[name].label} placeholder=${FILTERS[name].placeholder}
      ...${form.field(name, textOf(name))} />`)}
    <button>Filter</button>
    ${names.some(textOf) && html`<${Button} onClick=${showAll}>Show all<//>`}
  <//>`;
}

export function NoDecisions({ filtered }) {
  const bench = useBench();
  if (filtered) return html`<p>No logged decision passes these filters.</p>`;
  const narrowed = Object.keys(bench.partition).length > 0;
  return html`
    <p>No decision has been logged ${narrowed ? html`in <bdi>${bench.nameOf(bench.partition)}</bdi>` : "here"} yet.</p>
    ${bench.solution.length ? html`<p>
      ${mayWrite() ? html`To log one, ask for advice under <${Link} to=${{ view: "decide" }}>Decide<//>, and
        ${" "}press “Log this decision”.` : "Your token allows reading, and logging needs one that may write."}
      ${" "}A program logs its decisions with <code>recommend(query, log=True)</code>, or over HTTP
      ${" "}with <code>"log": true</code>.
    </p>` : html`<p>The schema names no solution, so this base gives no advice to log.</p>`}`;
}
