// A feature's weight, and the filter that both lists of features have.
import { useBench } from "../bench.js";
import { formCalled } from "../forms.js";
import { html } from "../html.js";
import { Button, Field, useTyping } from "../parts/controls.js";
import { entry, hold, set, state } from "../state.js";
import { holdsWords, own } from "../values.js";

const FILTER_FROM = 9;

export function Weight({ of: name }) {
  const bench = useBench();
  const [usual, weight] = [bench.weightOf(name), own(state.weights, name)];
  const most = Math.max(5, Math.ceil(2 * usual));
  const weigh = (value) => set(entry("weights", name, value));
  const moved = (weight ?? usual) !== usual;
  return html`<span class="weight">
    <input type="range" aria-label=${`Weight of ${name}`} min="0" max=${most} step="0.1"
      value=${weight ?? usual} onChange=${({ target }) => weigh(+target.value)}
      onInput=${({ target }) => hold(entry("weights", name, +target.value))} />
    <input aria-label=${`Type the weight of ${name}`} inputmode="decimal" placeholder=${usual}
      ...${useTyping(weight, weigh, { usual })} />
    <${Button} aria-label=${`Reset the weight of ${name} to ${usual}`} title=${`Reset to ${usual}`}
      aria-disabled=${!moved} tabindex=${moved ? 0 : -1} onClick=${() => weigh(undefined)}>↺<//>
  </span>`;
}

export function useFeatureFilter() {
  const { features } = useBench();
  const { value: words, onText } = formCalled("filters").field(`features in ${state.view}`);
  const found = features.filter(([name]) => holdsWords(name, words));
  const filter = features.length >= FILTER_FROM && html`
    <${Field} label="Filter features" type="search" value=${words} onText=${onText}
      hint=${words ? `${found.length} of ${features.length} features have these words.` : undefined} />`;
  return [found, filter];
}
