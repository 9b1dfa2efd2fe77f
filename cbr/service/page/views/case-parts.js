// How a case is named wherever it appears, and how it went.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { Link } from "../parts/controls.js";
import { clipped, counted, figure, own, same, spelled, valueAt, whole } from "../values.js";

export function CaseLink({ of: key, bare }) {
  const bench = useBench();
  const elsewhere = !bare && (bench.isWide || !bench.covers(key));
  return html`
    <${Link} to=${{ opened: key }}>${!bare && "Case "}<bdi>${own(key, bench.id)}</bdi><//>
    ${elsewhere && html` <bdi class="quiet">in ${bench.nameOf(key)}</bdi>`}`;
}

export function Solution({ of: record }) {
  const { schema, solution } = useBench();
  const value = valueAt(record, schema.solution);
  const bare = ["number", "boolean"].includes(typeof value); // Beside an id, it needs its name.
  return value != null && html`<bdi class="solution">${bare && `${solution} `}${clipped(spelled(value), 120)}</bdi>`;
}

function howItWent(rewards, [worst, best]) {
  const wins = rewards.filter((reward) => reward === best).length;
  if (!rewards.every((reward) => reward === best || reward === worst)) {
    const each = rewards.length > 1 ? ` on average, over ${counted(rewards.length, "outcome")}` : "";
    return `earned ${figure(mean(rewards))} of ${figure(best)}${each}`;
  }
  if (rewards.length > 1) return `worked ${whole(wins)} of ${whole(rewards.length)} times`;
  return wins ? "worked" : "did not work";
}

const mean = (numbers) => numbers.reduce((sum, each) => sum + each) / numbers.length;

export function Rewards({ outcomes }) {
  const { schema, rewardRange } = useBench();
  const rewards = outcomes.map((each) => each.reward);
  if (!rewards.length) return schema.outcome && html`<span class="tag">no outcome yet</span>`;
  const lead = Math.sign(mean(rewards) - mean(rewardRange));
  return html`<span class="tag ${["bad", "", "good"][lead + 1]}">${howItWent(rewards, rewardRange)}</span>`;
}

// A record has only its first outcome, so the rest are fetched.
export function RewardsOf({ of: key }) {
  const { reply, error, body } = useCall("get", { key });
  if (error) return html`<span class="tag">outcomes unavailable</span>`;
  return reply && same(body.key, key) && html`<${Rewards} outcomes=${reply.outcomes} />`;
}

export const Volatile = () => useBench().info.in_memory && html`<p class="warning">
  This service was started on a file, and holds it in memory. What you store is lost when it stops.
</p>`;
