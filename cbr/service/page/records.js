// From what is typed in a case's form to a record with the nesting and the types of the other cases.
import { amount, isAmount, isHolder, isMapping, own, same, typed, valueAt, valueLike, withValue } from "./values.js";

const TRUTHS = { yes: true, true: true, 1: true, no: false, false: false, 0: false };
const kindOf = (value) => (isHolder(value) ? Array.isArray(value) : typeof value);

// A value of the kind that most of these records have in a field.
function usualValue(records, name) {
  const values = records.map((record) => valueAt(record, name)).filter((value) => value != null);
  const kinds = [...Map.groupBy(values, kindOf).values()];
  return kinds.sort((a, b) => b.length - a.length)[0]?.[0];
}

// A value of the kind that a field should have: by the other cases, by its role, or by this record.
function exampleFor(bench, record, name) {
  const { outcome, propensity, salience, confidence } = bench.schema;
  const [feature, present] = [bench.feature(name), valueAt(record, name)];
  if (feature && isAmount(feature)) return 0;
  if (isHolder(present)) return present;
  const others = bench.examples.filter((each) => !same(bench.keyOf(each), bench.keyOf(record)));
  const usual = usualValue(others, name);
  if (usual !== undefined) return usual;
  if ([outcome, propensity, salience, confidence].includes(name)) return typeof present === "boolean" ? present : 0;
  if (present != null) return present;
  if (feature?.type === "boolean") return true;
  if (bench.holdsLabels(name) || bench.texts.includes(name)) return "";
  const isList = ["tags", "sequence"].includes(feature?.type) || (bench.isPlan && bench.solution.includes(name));
  return isList ? [""] : undefined;
}

export function valueFor(bench, record, name, given) {
  const [example, text] = [exampleFor(bench, record, name), given.trim()];
  const truth = own(TRUTHS, text.toLowerCase());
  if (truth !== undefined && typeof example === "boolean") return truth;
  if (truth !== undefined && typeof example === "number" && typeof amount(text) === "string") {
    if (name === bench.schema.outcome) return bench.rewardRange[+truth];
    if (bench.feature(name)?.type === "boolean") return +truth;
  }
  const value = valueLike(example, text, name);
  const isLabel = bench.holdsLabels(name) || bench.texts.includes(name);
  return isLabel && typed(value) !== text ? text : value; // 1.10 is not the label 1.1.
}

// A record with a field such as "me.hp" where the cases have it. With no case to follow, it is nested.
function layoutFor(bench, name) {
  const example = bench.examples.find((each) => valueAt(each, name) != null);
  const steps = name.split(".");
  if (example || bench.fields.includes(steps[0]) || !steps.every((step) => /^\p{L}/u.test(step))) return example;
  return steps.reduceRight((inner, step) => ({ [step]: inner }), 0);
}

export function withTexts(bench, record, texts) {
  const put = (result, [name, text]) =>
    withValue(result, name, valueFor(bench, record, name, text), layoutFor(bench, name));
  return Object.entries(texts).reduce(put, record);
}

// The paths at which two records differ. A list counts as one value.
export function differingPaths(before, after, path = "") {
  return [...new Set([before, after].flatMap(Object.keys))].flatMap((name) => {
    const both = [own(before, name), own(after, name)];
    if (both.every(isMapping)) return differingPaths(...both, `${path}${name}.`);
    return same(...both) ? [] : [path + name];
  });
}

// The schema's fields, and whatever else these records hold.
export function fieldsOf(bench, records) {
  const holds = (name) => bench.fields.some((field) => field.startsWith(`${name}.`));
  const leaves = (holder, path) => Object.entries(holder).flatMap(([name, value]) =>
    isMapping(value) && holds(path + name) ? leaves(value, `${path}${name}.`) : [path + name]);
  return [...new Set([...bench.fields, ...records.flatMap((record) => leaves(record, ""))])];
}
