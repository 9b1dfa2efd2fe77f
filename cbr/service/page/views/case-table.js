// A searchable, paged table of the chosen partition's cases.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Answer, Warnings } from "../parts/answers.js";
import { Field } from "../parts/controls.js";
import { Pager, Table } from "../parts/tables.js";
import { sought } from "../search.js";
import { counted, own, valueAt } from "../values.js";
import { emptiness } from "./partitions.js";

const SIZE = 25;

function summary(bench, { reply, body }) {
  const noun = body.superseded ? "superseded case" : "case";
  if (body.search || body.where) return `The search finds ${counted(reply.count, noun)}.`;
  return reply.count || body.superseded ? `${counted(reply.count, noun)}.` : emptiness(bench);
}

// `lead` gives the first cell of a case's row.
export function CaseTable({ search, offset, superseded = false, onChange, lead }) {
  const bench = useBench();
  const { stray, ...terms } = sought(bench, search);
  const body = { identity: bench.partition, ...terms, offset, limit: SIZE, superseded };
  const page = useCall("browse", body);
  const { cases = [], count = 0, warnings } = page.reply ?? {};
  const id = bench.examples.length ? own(bench.keyOf(bench.examples[0]), bench.id) : 1;
  const hidden = [bench.id, bench.schema.search?.vector, ...Object.keys(bench.partition)];
  const has = (name) => cases.some((each) => valueAt(each, name) != null);
  const names = bench.fields.filter((name) => !hidden.includes(name) && has(name));
  const row = (each) => [lead(each), ...names.map((name) => {
    const value = valueAt(each, name);
    return value == null ? "" : bench.say(name, value, 60);
  })];
  return html`
    <${Field} label=${LABELS.search} type="search" value=${search}
      hint=${`Words, or conditions such as ${bench.id}=${id}, with = != < <= > >=. ` +
        "After = a value may be a range, as in 30..50, or choices, as in a,b. Quote a value with spaces."}
      onText=${(text) => onChange({ search: text, offset: 0 })} />
    <${Answer} calls=${[page]} status=${page.reply && summary(bench, page)}>
      <${Warnings} of=${warnings} />
      ${stray && html`<p class="warning"><bdi>${stray}</bdi> was searched as text, and not as a condition.</p>`}
      <${Pager} ...${{ count, offset }} size=${SIZE} of="cases" onOffset=${(to) => onChange({ offset: to })} />
      ${cases.length > 0 && html`
        <${Table} wide label="Cases" columns=${[bench.id, ...names]} rows=${cases.map(row)} />`}
    <//>`;
}
