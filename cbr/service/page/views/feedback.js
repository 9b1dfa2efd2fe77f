// Saying how a logged decision went. What is typed is kept until it has been stored.
import { call } from "../api.js";
import { useBench } from "../bench.js";
import { useAction } from "../calls.js";
import { formCalled } from "../forms.js";
import { html } from "../html.js";
import { Outcome } from "../parts/answers.js";
import { Field, Form, Select } from "../parts/controls.js";
import { valueFor, withTexts } from "../records.js";
import { mayWrite } from "../token.js";
import { amount, figure, own, same, spelled, typed, valueAt } from "../values.js";
import { Volatile } from "./case-parts.js";

const SEQUELS = [["", "Choose…"], ["ended", "The game ended"], ["went on", "The game went on"]];
// The engine's refusal of a step's feedback that does not say what followed.
const NEEDS_SEQUEL = /steps of a game/;

// Where no field rates the cases, feedback may be the right answer alone.
const takesAnswers = (bench) => !bench.schema.outcome;

// An input for each field of the solution. An estimate is not offered as the truth.
function doneInputs(bench, { solution, advice, reward }, form) {
  const isOne = typeof bench.schema.solution === "string";
  return bench.solution.map((name) => {
    const taken = isOne ? solution : own(solution, name);
    const input = form.field(`done ${name}`, advice.interval && reward === null ? "" : typed(taken));
    const label = (advice.interval ? "The true value" : "What was done") + (isOne ? "" : `: ${name}`);
    const read = () => (input.value === typed(taken) ? taken : valueFor(bench, { [name]: taken }, name, input.value));
    return { name, label, input, read };
  });
}

// An input for each feature of the next state, which starts as the query had it.
const nextInputs = (bench, { query }, form) =>
  bench.features.map(([name]) => [name, form.field(`next ${name}`, typed(valueAt(query, name)))]);

function FeedbackForm({ of: decision }) {
  const [bench, action] = [useBench(), useAction()];
  const form = formCalled(JSON.stringify(["feedback", decision.key]));
  const [worst, best] = bench.rewardRange;
  const [reward, sequel] = [form.field("reward", decision.answered ? "" : typed(decision.reward)), form.field("sequel", null)];
  const isStep = decision.advice.outlook?.length > 0 || sequel.value !== null;
  const [done, next] = [doneInputs(bench, decision, form), nextInputs(bench, decision, form)];
  const hint = isStep ? "What this one step earned."
    : `From ${worst}, the worst, to ${best}.${takesAnswers(bench) ? " Leave it empty if the next box holds the right answer." : ""}`;
  async function send() {
    const parts = Object.fromEntries(done.map(({ name, read }) => [name, read()]));
    const body = {
      key: decision.key,
      reward: reward.value.trim() ? amount(reward.value) : undefined,
      solution: typeof bench.schema.solution === "string" ? done[0].read() : parts,
    };
    if (sequel.value === "ended") body.next = null;
    if (sequel.value === "went on") {
      body.next = withTexts(bench, {}, Object.fromEntries(next.map(([name, input]) => [name, input.value])));
    }
    const labels = { solution: done[0]?.label, next: "What followed" };
    const { warnings } = await call("feedback", body, { labels }).catch((failure) => {
      if (isStep || !NEEDS_SEQUEL.test(failure.message)) throw failure;
      sequel.onText("");
      throw new Error("This decision is a step of a game. Choose what followed, and save again.");
    });
    form.clear();
    return [`The feedback is saved. The base has learned from it, as case ${decision.id}.`, ...(warnings ?? [])].join(" ");
  }
  return html`<${Volatile} />
    <${Form} aria-label="Feedback" onSubmit=${() => action.run(send)}>
      <div class="across feedback">
        <${Field} label="Reward" required=${!takesAnswers(bench)} ...${reward} hint=${hint} />
        ${done.map(({ name, label, input }) => html`<${Field} label=${label} required ...${input}
          choices=${decision.advice.interval ? [] : bench.seen(name)} />`)}
        ${isStep && html`
          <${Select} label="What followed" required options=${SEQUELS} value=${sequel.value ?? ""} onChoice=${sequel.onText} />`}
      </div>
      ${sequel.value === "went on" && html`
        <div class="across feedback">${next.map(([name, input]) => html`<${Field} label=${`Next ${name}`} ...${input} />`)}</div>`}
      <button class="primary">${decision.reward === null ? "Save feedback" : "Correct feedback"}</button>
    <//>
    <${Outcome} of=${action} />`;
}

export function Feedback({ of: decision }) {
  const { reward, solution, advice, answered, erased } = decision;
  const what = same(solution, advice.solution) ? "The advice was followed"
    : html`${advice.interval ? "The true value was" : "What was done was"} <bdi>${spelled(solution) || "erased"}</bdi>`;
  const told = answered ? html`The right answer was <bdi>${spelled(solution) || "erased"}</bdi>.`
    : html`${what}, and the reward was ${figure(reward)}.`;
  return html`<h3>Feedback</h3>
    <p>${reward === null ? "There is none yet." : told}</p>
    ${!erased && (mayWrite()
      ? html`<${FeedbackForm} of=${decision} />` : html`<p class="quiet">Your token allows reading, and no changes.</p>`)}`;
}
