import { $, el, spelled, valueAt } from "./dom.js";

const HINTS = { tags: "a, b", sequence: "a, b, c", position: "x, y", series: "1, 2, 3",
  bag: "a:2, b", grid: "[[0, 1], [1, 0]]", objects: '[{"name": "value"}]' };
const hint = (feature) => feature.range?.join("..") ?? HINTS[feature.type] ?? "";
const isAmount = (feature) => ["numeric", "date"].includes(feature.type);
const amount = (text) => (text && Number.isFinite(+text) ? +text : text || undefined);

function parsed(feature, text) {
  if (!isAmount(feature)) return text;
  const ends = text.split("..").map((end) => amount(end.trim()));
  return ends.length === 2 ? { min: ends[0], max: ends[1] } : amount(text);
}

export class QueryForm {
  identity = new Map();
  features = new Map();
  vector = undefined;

  constructor(schema, cases) {
    this.schema = schema;
    const ranking = schema.ranking ?? {};
    const entries = Object.entries(schema.features ?? {});
    const weights = new Map(Object.entries(ranking.weights ?? {}));
    const weightOf = ([name, feature]) => weights.get(name) ?? feature.weight ?? 1;
    const most = Math.max(5, ...entries.map((entry) => Math.ceil(2 * weightOf(entry))));
    for (const old of $("query").querySelectorAll(".field")) old.remove();
    for (const name of schema.identity ?? []) {
      const input = this.#field($("identity"), name, cases, "any");
      input.value = spelled(valueAt(cases[0], name));
      this.identity.set(name, input);
    }
    for (const entry of entries) this.#feature(...entry, weightOf(entry), most, cases);
    const legs = ["dense", "bm25", "splade"].filter((leg) => schema.search?.[leg]);
    $("identity").hidden = !this.identity.size;
    $("features").hidden = !entries.length;
    $("filter").hidden = entries.length <= 12;
    $("search").hidden = !schema.search?.fields;
    $("fusion").disabled = legs.length < 2;
    $("fusion").title = legs.length < 2 ? "This schema has one text leg, so nothing is fused." : "";
    $("fusion").value = ranking.fusion ?? "rrf";
    $("vector-weight").value = $("vector-weight-value").value = ranking.vector_weight ?? 0.5;
    $("k").value = ranking.k ?? 5;
    $("query").hidden = false;
  }

  #field(parent, name, cases, placeholder) {
    const id = `field-${this.identity.size + this.features.size}`;
    const input = el("input", { id, placeholder, autocomplete: "off" });
    const seen = [...new Set(cases.map((each) => spelled(valueAt(each, name))))].filter(Boolean).sort();
    input.setAttribute("list", `${id}-seen`);
    parent.append(el("div", { className: "field" },
      el("label", { htmlFor: id, title: name }, name), input,
      el("datalist", { id: `${id}-seen` }, seen.slice(0, 50).map((value) => el("option", { value })))));
    return input;
  }

  #feature(name, feature, weight, max, cases) {
    const input = this.#field($("features"), name, isAmount(feature) ? [] : cases, hint(feature));
    const slider = el("input", { type: "range", min: 0, max, step: 0.1, ariaLabel: `Weight of ${name}` });
    const shown = el("span", { className: "weight" }, String(weight));
    // The slider rounds to its step, so the schema's own weight stands until it is moved.
    const entry = { feature, input, weight };
    slider.value = weight;
    slider.oninput = () => (shown.textContent = entry.weight = +slider.value);
    input.parentNode.append(slider, shown);
    this.features.set(name, entry);
  }

  filter(text) {
    for (const [name, { input }] of this.features) {
      input.parentNode.hidden = !name.toLowerCase().includes(text.trim().toLowerCase());
    }
  }

  startFrom(record) {
    const own = (name) => valueAt(record, name);
    for (const [name, input] of this.identity) if (own(name) != null) input.value = spelled(own(name));
    for (const [name, entry] of this.features) {
      entry.input.value = spelled(own(name));
      entry.stored = [entry.input.value, own(name)];
    }
    $("text").value = (this.schema.search?.fields ?? []).map((name) => spelled(own(name))).join("\n").trim();
    this.vector = own(this.schema.search?.vector) ?? undefined;
  }

  get ranking() {
    const weights = Object.fromEntries([...this.features].map(([name, { weight }]) => [name, weight]));
    const text = this.schema.search && { fusion: $("fusion").value, vector_weight: +$("vector-weight").value };
    return { weights, k: amount($("k").value), ...text };
  }

  // The body of a request, or null while there is nothing to score.
  get request() {
    const asked = [...this.features]
      .filter(([, { input }]) => input.value.trim())
      .map(([name, { feature, input, stored }]) =>
        [name, stored?.[0] === input.value ? stored[1] : parsed(feature, input.value.trim())]);
    const text = $("text").value.trim() || undefined;
    if (!asked.length && !text && !this.vector) return null;
    const identity = [...this.identity].map(([name, input]) => [name, input.value || { any: true }]);
    return { query: Object.fromEntries([...identity, ...asked]), text, vector: this.vector, ...this.ranking };
  }
}
