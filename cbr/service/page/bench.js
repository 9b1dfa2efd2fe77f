// What follows from the base and the state together: the schema in effect, and what to ask.
import { createContext, useContext } from "./html.js";
import { go, nextProblem, state } from "./state.js";
import { readList, readValue, written } from "./syntax.js";
import { changed, clipped, distinct, own, same, spelled, typed, valueAt } from "./values.js";

export const BenchContext = createContext();
export const useBench = () => useContext(BenchContext);

const kept = (mapping, keeps) =>
  Object.fromEntries(Object.entries(mapping).filter(([name, value]) => keeps(name, value)));
const filled = (mapping) => Object.keys(mapping).length > 0;

const isLabel = (feature) => ["categorical", "text", "boolean"].includes(feature.type);

function drafted(stored, { features = {}, ...tables }) {
  const entries = Object.entries(stored.features ?? {});
  const merged = entries.map(([name, entry]) => [name, own(features, name) ?? entry]);
  return { ...stored, ...tables, ...(entries.length && { features: Object.fromEntries(merged) }) };
}

export class Bench {
  constructor(info) {
    this.info = info;
    this.stored = info.schema;
    this.schema = drafted(info.schema, state.draft);
    this.features = Object.entries(this.schema.features ?? {});
    this.identity = this.schema.identity ?? [];
    this.id = this.schema.id ?? "id";
    this.solution = [this.schema.solution ?? []].flat();
    this.texts = this.schema.search?.fields ?? [];
    this.rewardRange = this.stored.reuse?.reward_range ?? [0, 1];
    const chosen = state.partition ?? info.partitions[0]?.identity ?? {};
    this.partition = this.partitionOf(chosen);
    this.isWide = this.identity.some((name) => !own(this.partition, name));
  }

  // Some of the partition's cases, once they have come.
  examples = [];
  // Why the token may not see the partition, if that is so.
  refusal = null;

  partitionOf(key) {
    return Object.fromEntries(this.identity.filter((x) => own(key, x)).map((x) => [x, key[x]]));
  }

  nameOf(partition) {
    if (!filled(this.partitionOf(partition))) return "All partitions";
    return this.identity.map((name) => own(partition, name) ?? `any ${name}`).join(" · ");
  }

  covers(key, partition = this.partition) {
    return Object.entries(partition).every(([name, value]) => own(key, name) === value);
  }

  // As the last listing of the partitions had it.
  sizeOf(partition) {
    const within = this.info.partitions.filter((each) => this.covers(each.identity, partition));
    return within.reduce((sum, each) => sum + each.cases, 0);
  }

  get count() {
    return this.sizeOf(this.partition);
  }

  keyOf(record) {
    return Object.fromEntries([...this.identity, this.id].map((x) => [x, typed(valueAt(record, x))]));
  }

  get scored() {
    return [...this.texts, ...this.features.map(([name]) => name), this.schema.search?.vector ?? []].flat();
  }

  // Every field that the schema names, what was done and how it went before the problem.
  get fields() {
    const { outcome, propensity, time, salience, confidence, half_life, ignore = [] } = this.schema;
    const names = [this.id, ...this.identity, ...this.solution, outcome, ...this.scored];
    return [...new Set([...names, propensity, time, salience, confidence, half_life, ...ignore])].filter(Boolean);
  }

  feature(name) {
    return own(this.schema.features, name);
  }

  // Whether its values are names, even where they look like numbers.
  holdsLabels(name) {
    const feature = this.feature(name);
    return name === this.id || this.identity.includes(name) || Boolean(feature && isLabel(feature));
  }

  // A field's value in words.
  say(name, value, most = Infinity) {
    if (value == null || value === "") return "missing";
    const never = [this.feature(name)?.never].flat().includes(value);
    return never ? `never (${spelled(value)})` : clipped(spelled(value), most);
  }

  seen(field) {
    const values = this.examples.map((each) => valueAt(each, field)).filter((x) => x != null);
    return distinct(values, typed);
  }

  // The schema's weight. The one that the user is trying is in `state.weights`, and nowhere else.
  weightOf(name, schema = this.schema) {
    return own(schema.ranking?.weights, name) ?? own(schema.features, name).weight ?? 1;
  }

  get weights() {
    return kept(state.weights, (name, value) => this.feature(name) && value !== this.weightOf(name));
  }

  get ranking() {
    return kept(state.ranking, (name, value) => !same(value, own(this.schema.ranking, name)));
  }

  get draft() {
    return same(this.schema, this.stored) ? {} : { schema: this.schema };
  }

  // All that the user is trying, as keys of a request.
  get trial() {
    return { ...this.draft, ...this.ranking, ...(filled(this.weights) && { weights: this.weights }) };
  }

  get isTrying() {
    return filled(this.trial);
  }

  get given() {
    return this.features.filter(([name]) => own(state.fields, name)?.trim());
  }

  // The fields that rules read, and that are no features.
  get ruleFields() {
    const { rules = [], ignore = [], time } = this.schema;
    const paths = rules.flatMap((rule) => Object.keys(rule.when));
    const isRead = (name) => paths.some((path) => path === name || path.startsWith(`${name}.`));
    return [...new Set([time ?? [], ignore].flat())].filter((name) => !this.feature(name) && isRead(name));
  }

  // The fields that the schema ignores and no rule reads, such as a customer's name.
  get logOnlyFields() {
    return (this.schema.ignore ?? []).filter((name) => !this.ruleFields.includes(name));
  }

  get hasQuery() {
    return Boolean(this.given.length || (this.schema.search && (state.text.trim() || state.vector)));
  }

  get query() {
    const names = [...this.given.map(([name]) => name), ...this.ruleFields.filter((x) => own(state.fields, x)?.trim())];
    return Object.fromEntries([
      ...this.identity.map((name) => [name, own(this.partition, name) ?? { any: true }]),
      ...names.map((name) => [name, readValue(this, name, state.fields[name].trim())]),
    ]);
  }

  get leftOut() {
    return state.leftOut && this.covers(state.leftOut) ? state.leftOut : null;
  }

  // The query alone, under the stored schema.
  get question() {
    const words = { text: state.text.trim() || undefined, vector: state.vector ?? undefined };
    const others = this.leftOut && { [this.id]: { ne: own(this.leftOut, this.id) } };
    return { query: this.query, ...(this.schema.search && words), where: others ?? undefined };
  }

  get isPlan() {
    return this.schema.reuse?.type === "plan";
  }

  // The keys of a request for advice.
  get choice() {
    if (this.isPlan) return state.done.trim() ? { done: readList(this, this.solution[0], state.done.trim()) } : {};
    // The number of matches to list must not turn the default advice into a vote.
    const { method, sharpness } = this.schema.reuse ?? {};
    const isAuto = method ? method === "auto" : sharpness == null;
    return isAuto ? { k: undefined } : {};
  }

  // The changes of state that put other values in the query.
  asking(values) {
    const put = (fields, [name, value]) => changed(fields, name, written(this, name, value) || undefined);
    return { fields: Object.entries(values).reduce(put, state.fields) };
  }

  startFrom(record) {
    const key = this.keyOf(record);
    const names = [...this.features.map(([name]) => name), ...this.ruleFields];
    const values = names.map((name) => [name, written(this, name, valueAt(record, name))]);
    go({
      ...nextProblem(),
      view: state.view === "model" ? "model" : "decide",
      partition: this.partitionOf(key),
      fields: Object.fromEntries(values.filter(([, text]) => text)),
      text: this.texts.map((name) => typed(valueAt(record, name))).join("\n").trim(),
      vector: valueAt(record, this.schema.search?.vector) ?? null,
      leftOut: key,
      opened: null,
      dialog: null,
    });
  }
}
