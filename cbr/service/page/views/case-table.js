// A searchable, paged table of the chosen partition's cases.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { amount, clipped, counted, own, valueAt } from "../values.js";
import { emptiness } from "./partitions.js";
import { Answer, Field, Pager, Table, Warnings } from "./parts.js";

const SIZE = 25;
const OPERATORS = { "=": "eq", "!=": "ne", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte" };
const CONDITION = /("[^"]+"|[^\s"=<>!]+)\s*([<>!]?=|[<>])\s*("[^"]+"|[^\s"=<>]+)/g;

// Words, and conditions on the fields that the schema or the cases have.
function sought(bench, text) {
  const known = new Set([...bench.fields, ...bench.examples.flatMap(Object.keys)]);
  let where;
  const words = text.replace(/[“”]/g, '"').replace(CONDITION, (all, ...parts) => {
    const [name, sign, value] = parts.slice(0, 3).map((part) => part.replaceAll('"', ""));
    if (!known.has(name)) return all;
    const operand = /[<>]/.test(sign) ? amount(value) : value;
    where = { ...where, [name]: { ...own(where, name), [OPERATORS[sign]]: operand } };
    return " ";
  });
  return { search: words.replaceAll('"', "").trim(), where };
}

function summary(bench, { reply, body }) {
  const noun = body.superseded ? "superseded case" : "case";
  if (body.search || body.where) return `The search finds ${counted(reply.count, noun)}.`;
  return reply.count || body.superseded ? `${counted(reply.count, noun)}.` : emptiness(bench);
}

// `lead` gives the first cell of a case's row.
export function CaseTable({ search, offset, superseded = false, onChange, lead }) {
  const bench = useBench();
  const body = { identity: bench.partition, ...sought(bench, search), offset, limit: SIZE, superseded };
  const page = useCall("browse", body);
  const { cases = [], count = 0, warnings } = page.reply ?? {};
  const hidden = [bench.id, bench.schema.search?.vector, ...Object.keys(bench.partition)];
  const has = (name) => cases.some((each) => valueAt(each, name) != null);
  const names = bench.fields.filter((name) => !hidden.includes(name) && has(name));
  const row = (each) => [lead(each), ...names.map((name) => {
    const value = valueAt(each, name);
    return value == null ? "" : clipped(bench.say(name, value), 60);
  })];
  return html`
    <${Field} label="Search the cases" type="search" value=${search}
      hint=${`Words, or conditions such as ${bench.id}=17, with =, !=, <, <=, > or >=.`}
      onText=${(text) => onChange({ search: text, offset: 0 })} />
    <${Answer} calls=${[page]} status=${page.reply && summary(bench, page)}>
      <${Warnings} of=${warnings} />
      <${Pager} ...${{ count, offset }} size=${SIZE} of="cases" onOffset=${(to) => onChange({ offset: to })} />
      ${cases.length > 0 && html`
        <${Table} wide label="Cases" columns=${[bench.id, ...names]} rows=${cases.map(row)} />`}
    <//>`;
}
