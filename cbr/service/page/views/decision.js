// One logged decision, as it was when it was made.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { LABELS, reworded } from "../labels.js";
import { Answer, Warnings } from "../parts/answers.js";
import { Dialog } from "../parts/frames.js";
import { entry, go } from "../state.js";
import { counted, own, percent, typed } from "../values.js";
import { Advice, solutionOf } from "./advice.js";
import { Logged, Values } from "./evidence.js";
import { Feedback } from "./feedback.js";
import { timeOf } from "./log-filter.js";

const ARGUMENTS = {
  among: "Allowed options", as_of: "Cases known by", costs: "Costs of mistakes", explore: "Chance of exploring",
  fusion: "Fusion", max_novelty: "Most novelty", min_confidence: "Least confidence", now: "Asked as at",
  rerank: "Signals", sample: "Drawn by support", seed: "Seed", vector: "Vector", weights: "Weights",
  where: "Only cases where", ...LABELS,
};

function Asked({ of: { query, arguments: given } }) {
  const settings = Object.entries(given).map(([name, value]) =>
    [own(ARGUMENTS, name) ?? name, name === "vector" ? counted(value.length, "number") : value]);
  return html`
    ${Object.keys(query).length > 0 && html`<h3>Query</h3><${Values} label="Query" of=${query} />`}
    ${settings.length > 0 && html`<h3>Asked with</h3><${Values} label="Asked with" of=${Object.fromEntries(settings)} />`}`;
}

const Propensity = ({ of: propensity }) => propensity != null && html`<p>
  Propensity ${propensity.toFixed(2)}: ${propensity < 1
    ? `this advice was drawn at random, with a chance of ${percent(propensity)}.`
    : "the same query and cases would always have given this advice."}
</p>`;

function Decision({ of: decision }) {
  const bench = useBench();
  const { erased } = decision;
  const say = (text) => reworded(text ?? "", decision, ARGUMENTS);
  const advice = { ...decision.advice, reason: say(decision.advice.reason) };
  return html`<${Logged.Provider} value=${decision}>
    <p>
      Made at ${timeOf(decision.at)}${bench.identity.length > 0 && html` in <bdi>${bench.nameOf(decision.key)}</bdi>`}.
      ${!erased && " The advice and its evidence are shown as they were then. A case's link opens it as it is now."}
    </p>
    <${Asked} of=${decision} />
    ${erased ? html`
      <p class="warning">This decision was erased. Its query and evidence are gone, and it takes no more feedback.</p>
      <p>${advice.solution == null ? "It gave no advice." : html`The advice was <bdi>${solutionOf(advice)}</bdi>.`}</p>`
    : html`
      <${Advice} of=${advice}><${Propensity} of=${advice.propensity} /><//>
      <${Warnings} of=${advice.warnings.map(say)} />`}
    <${Feedback} of=${decision} />
  <//>`;
}

export function OpenDecision({ of: key }) {
  const bench = useBench();
  const id = typed(own(key, bench.id));
  const found = useCall("decisions", { identity: bench.partitionOf(key), id });
  const [decision] = found.reply?.decisions ?? [];
  const status = !decision && "There is no such decision here. It may have been purged.";
  return html`<${Dialog} title=${html`Decision <bdi>${id}</bdi>`} onClose=${() => go(entry("log", "open", undefined))}>
    <${Answer} calls=${[found]} status=${status}>${decision && html`<${Decision} of=${decision} />`}<//>
  <//>`;
}
