import { useBench } from "../bench.js";
import { html } from "../html.js";
import { LABELS } from "../labels.js";
import { Button, Field, Form, Select, ValueField } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { askAgain, entry, go, mark, nextProblem, set, state } from "../state.js";
import { written } from "../syntax.js";
import { changed, isAmount, own, spelled, typed } from "../values.js";
import { StartFromCase } from "./query.js";
import { Weight, useFeatureFilter } from "./weight.js";

const EXAMPLES = {
  boolean: "yes or no", date: "2025-03-31", tags: "a, b", sequence: "a, b, c", position: "x, y",
  series: "1, 2, 3", bag: "a:2, b", grid: "[[0, 1], [1, 0]]", objects: '[{"name": "value"}]',
};
const LEGS = ["dense", "bm25", "splade"];

function Identity() {
  const { identity, partition, info } = useBench();
  return identity.length > 0 && html`<fieldset class="across">
    <legend>Look among</legend>
    ${identity.map((name) => html`<${ValueField} label=${name} placeholder="any"
      value=${own(partition, name)} read=${(text) => text.trim() || undefined}
      choices=${[...new Set(info.partitions.map((each) => own(each.identity, name)))]}
      onValue=${(value) => set({ partition: changed(partition, name, value) })} />`)}
  </fieldset>`;
}

function Feature({ name, feature }) {
  const bench = useBench();
  const never = [feature.never ?? []].flat();
  const range = feature.range && spelled({ min: feature.range[0], max: feature.range[1] });
  return html`<${Field} label=${name} value=${own(state.fields, name) ?? ""}
    placeholder=${range ?? own(EXAMPLES, feature.type)}
    hint=${never.length ? `${never.map(typed).join(" or ")} means never` : undefined}
    choices=${isAmount(feature) ? [] : (feature.levels ?? bench.seen(name)).map((x) => written(bench, name, x))}
    onText=${(text) => set(entry("fields", name, text || undefined))}
  ><${Weight} of=${name} /><//>`;
}

function Features() {
  const [found, filter] = useFeatureFilter();
  return useBench().features.length > 0 && html`<fieldset class="features">
    <legend>Features and their weights</legend>
    ${filter}
    <div class="list">
      ${found.map(([name, feature]) => html`<${Feature} key=${name} ...${{ name, feature }} />`)}
    </div>
  </fieldset>`;
}

function RuleFields() {
  const bench = useBench();
  return bench.ruleFields.length > 0 && html`<fieldset class="across">
    <legend>For the rules</legend>
    ${bench.ruleFields.map((name) => html`<${Field} label=${name} value=${own(state.fields, name) ?? ""}
      choices=${bench.seen(name)} onText=${(text) => set(entry("fields", name, text || undefined))} />`)}
  </fieldset>`;
}

function Ranking() {
  const { search, ranking = {} } = useBench().schema;
  const rank = (key) => (value) => set(entry("ranking", key, value));
  const number = (key, usual) => html`<${ValueField} label=${LABELS[key]} inputmode="decimal"
    value=${state.ranking[key]} usual=${ranking[key] ?? usual} onValue=${rank(key)} />`;
  const signals = { ...ranking.rerank, ...state.ranking.rerank };
  return html`<${Disclosure} name="ranking" summary="Ranking"><div class="across">
    ${number("k", 5)}
    ${number("min_score")}
    ${(search || ranking.min_similarity != null) && number("min_similarity")}
    ${search && number("vector_weight", 0.5)}
    ${LEGS.filter((leg) => search?.[leg]).length > 1 && html`<${Select} label="Fusion"
      value=${state.ranking.fusion ?? ranking.fusion ?? "rrf"} onChoice=${rank("fusion")}
      options=${[["rrf", "by rank (rrf)"], ["dbsf", "by spread (dbsf)"], ["convex", "by score (convex)"]]} />`}
    ${Object.entries(ranking.rerank ?? {}).map(([name, usual]) => html`
      <${ValueField} label=${`Signal: ${name}`} value=${own(signals, name)}
        onValue=${(value) => rank("rerank")({ ...signals, [name]: value ?? usual })} />`)}
  </div><//>`;
}

export function QueryForm() {
  const bench = useBench();
  const ask = () => {
    mark();
    askAgain();
  };
  return html`<${Form} aria-label="Query" onSubmit=${ask}>
    <div class="row actions">
      <button class="primary">Find cases</button>
      <${StartFromCase} />
      <${Button} onClick=${() => go(nextProblem())}>Clear<//>
    </div>
    <${Identity} />
    ${bench.texts.length > 0 && html`<${Field} as="textarea" label=${LABELS.text} rows="3"
      value=${state.text} onText=${(text) => set({ text })} />`}
    ${bench.isPlan && html`<${Field} label=${LABELS.done} placeholder="a, b, c"
      value=${state.done} onText=${(done) => set({ done })} />`}
    <${Features} />
    <${RuleFields} />
    <${Ranking} />
  <//>`;
}
