// The query in short, and taking one from a stored case.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Button } from "../parts/controls.js";
import { Dialog, Disclosure, closeDialog } from "../parts/frames.js";
import { go, hold, state, useOwned } from "../state.js";
import { amount, clipped, own } from "../values.js";
import { CaseLink } from "./case-parts.js";
import { CaseTable } from "./case-table.js";

const LISTED = 6;

export const StartFromCase = () =>
  html`<${Button} onClick=${() => hold({ dialog: "choose" })}>Start from a stored case<//>`;

export function CaseChooser() {
  const bench = useBench();
  const [place, setPlace] = useOwned("partition", { search: "", offset: 0 });
  const lead = (each) => html`<${Button} onClick=${() => bench.startFrom(each)}>
    Use case <bdi>${own(bench.keyOf(each), bench.id)}</bdi>
  <//>`;
  return html`<${Dialog} title="Start from a stored case" onClose=${closeDialog}>
    <p class="quiet">Its values become the query, and it is left out of the answer.</p>
    <${CaseTable} ...${place} lead=${lead} onChange=${(changes) => setPlace({ ...place, ...changes })} />
  <//>`;
}

export function QuerySummary() {
  const bench = useBench();
  const { text, vector } = bench.question;
  const parts = bench.given.map(([name, feature]) => {
    const given = state.fields[name];
    return [name, feature.never ? bench.say(name, amount(given)) : given, () => bench.asking({ [name]: "" })];
  });
  if (text) parts.unshift(["text", text, () => ({ text: "" })]);
  if (vector) parts.unshift(["vector", `${vector.length} numbers`, () => ({ vector: null })]);
  const list = (some) => html`<ul class="chips">${some.map(([name, value, without]) => html`<li>
    <bdi class="quiet">${name}</bdi> <bdi>${clipped(value, 40)}</bdi>
    <${Button} aria-label=${`Remove ${name} from the query`} onClick=${() => go(without())}>×<//>
  </li>`)}</ul>`;
  return html`<div class="asked" role="group" aria-label="What is asked">
    ${list(parts.slice(0, LISTED))}
    ${parts.length > LISTED && html`<${Disclosure} name="asked" summary=${`${parts.length - LISTED} more`}>
      ${list(parts.slice(LISTED))}
    <//>`}
    ${bench.leftOut && html`<p>
      The query is from <${CaseLink} of=${bench.leftOut} />, which is left out of the answer.
      ${bench.isWide && " So is any case with that id in another partition."}
      ${text && bench.solution.length > 0 &&
        " If its text was written afterwards, remove it: it may give the answer away."}
      ${" "}
      <${Button} onClick=${() => go({ leftOut: null })}>Let it take part<//>
    </p>`}
  </div>`;
}
