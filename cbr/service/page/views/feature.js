// One feature: its curve, and the means to change that.
import { useBench } from "../bench.js";
import { formCalled } from "../forms.js";
import { html } from "../html.js";
import { Button, Field, Form, Select, ValueField } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { entry, go, set, state } from "../state.js";
import { amount, changed, isAmount, isMapping, jsonOrText, own, same } from "../values.js";
import { Curve } from "./curve.js";
import { Weight } from "./weight.js";

const SHAPES = ["linear", "exponential", "gaussian", "sigmoid", "step"];
const IMPLIED = { period: "cyclic", places: "scale", knots: "quantile" };
const OF_EVERY_SHAPE = ["type", "weight", "missing", "range", "never", "reach"];

const measureOf = (feature) =>
  feature.measure ?? Object.entries(IMPLIED).find(([key]) => key in feature)?.[1] ?? "linear";
const redrawn = (name, feature) => entry("draft", "features", changed(state.draft.features, name, feature));

function reshaped(feature, measure, points = []) {
  const next = { ...Object.fromEntries(OF_EVERY_SHAPE.map((key) => [key, feature[key]])), measure };
  if (SHAPES.includes(measureOf(feature)) || !points.length) return next;
  // The reach of a cycle or a scale has other units, and the entry may lack a range.
  return { ...next, reach: undefined, range: feature.range ?? [points[0].value, points.at(-1).value] };
}

function Shape({ name, feature, curve }) {
  const stored = own(useBench().stored.features, name);
  const measures = [...new Set([measureOf(stored), measureOf(feature), ...SHAPES])];
  const choose = (measure) => set(redrawn(name,
    measure === measureOf(stored) && (!SHAPES.includes(measure) || same(feature.reach, stored.reach))
      ? { ...stored, weight: feature.weight }
      : reshaped(feature, measure, curve?.points)));
  const read = (text) => (text.trim().startsWith("{") ? jsonOrText(text) : amount(text));
  return html`<div class="across">
    <${Select} label="Curve" aria-label=${`Curve of ${name}`} value=${measureOf(feature)} onChoice=${choose}
      options=${measures.map((measure) => [measure, measure])} />
    ${SHAPES.includes(measureOf(feature)) && html`<${ValueField} label="Reach" aria-label=${`Reach of ${name}`}
      placeholder=${feature.range && "the range's width"} value=${feature.reach} read=${read}
      onValue=${(reach) => set(redrawn(name, changed(feature, "reach", reach)))} />`}
  </div>`;
}

// The entry shows the weight that its box has, and a weight that is typed here goes to that box.
function Entry({ name, feature }) {
  const usual = useBench().weightOf(name);
  const weight = own(state.weights, name) ?? usual;
  const form = formCalled(`entry ${name}`);
  const text = form.field("entry", JSON.stringify(weight === (feature.weight ?? 1) ? feature : { ...feature, weight }));
  const given = jsonOrText(text.value);
  function tryIt() {
    const weighed = given.weight ?? 1;
    go({
      ...redrawn(name, changed(given, "weight", feature.weight)),
      ...entry("weights", name, weighed === usual ? undefined : weighed),
    });
    form.clear();
  }
  return html`<${Form} onSubmit=${() => isMapping(given) && tryIt()}>
    <${Field} as="textarea" label=${`Entry of ${name}`} rows="3" ...${text} aria-invalid=${!isMapping(given)}
      hint=${isMapping(given) ? "Its keys in the schema, as JSON." : "This is not a mapping in valid JSON."} />
    <div class="row">
      <button>Try it</button>
      ${"entry" in form.texts && html`<${Button} onClick=${form.clear}>Undo the typing<//>`}
    </div>
  <//>`;
}

export function Feature({ name, feature, curve }) {
  const altered = !same(feature, own(useBench().stored.features, name));
  const restore = () => go({ ...redrawn(name, undefined), ...entry("weights", name, undefined) });
  return html`<section class="card" aria-label=${name}>
    <div class="row">
      <h3 class="grow"><bdi>${name}</bdi> <span class="quiet">${String(feature.type)}</span></h3>
      <${Weight} of=${name} />
    </div>
    ${curve && html`<${Curve} of=${curve} />`}
    ${(isAmount(feature) || feature.type === "position") && html`<${Shape} ...${{ name, feature, curve }} />`}
    <${Disclosure} name=${`entry ${name}`} summary="Edit its entry">
      <${Entry} ...${{ name, feature }} />
    <//>
    ${altered && html`<${Button} onClick=${restore}>Back to the stored entry<//>`}
  </section>`;
}
