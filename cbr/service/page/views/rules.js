// The schema's rules in words, and what the engine says that they did. No condition is tested here.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Disclosure } from "../parts/frames.js";
import { usePage } from "../parts/tables.js";
import { clipped, counted, isMapping, own, spelled } from "../values.js";

const MOST_VALUES = 10;
const OPERATORS = {
  eq: "is", ne: "is not", in: "is", not_in: "is not", lt: "is below", lte: "is at most", gt: "is above", gte: "is at least",
};
// The engine's warnings about a rule, by their first words.
const WARNED = { "could not be checked": /^Could not check rule (\d+)/, skipped: /^Skipped rule (\d+)/ };

const effects = (advice) => advice.reasons.filter(({ code }) => code === "rule").map(({ context }) => context);
const titleOf = (number, name) => html`<b>Rule ${number}${name && html` (<bdi>${name}</bdi>)`}</b>`;

function listed(values, type) {
  const words = values.slice(0, MOST_VALUES).map((value) => clipped(spelled(value)));
  if (values.length > MOST_VALUES) words.push(counted(values.length - MOST_VALUES, "other"));
  return new Intl.ListFormat("en-GB", { type }).format(words);
}

function condition([field, given]) {
  const { or_missing: orMissing, ...tests } = isMapping(given) ? given : { eq: given };
  const said = Object.entries(tests).map(([operator, operand]) =>
    `${own(OPERATORS, operator) ?? operator} ${listed([operand].flat(), "disjunction")}`);
  return `${field} ${said.join(" and ")}${orMissing ? " (or is not given)" : ""}`;
}

function inWords({ when, force, forbid }) {
  const action = force === undefined ? `never advise ${listed([forbid].flat(), "disjunction")}`
    : `advise ${clipped(spelled(force))}`;
  const conditions = Object.entries(when).map(condition).join(" and ");
  return conditions ? `When ${conditions}, ${action}.` : `Whatever the query, ${action}.`;
}

// What became of each rule, by its number. A rule that had no effect is left out.
function marksOf(advice) {
  const marks = new Map(effects(advice).map(({ rule }) => [rule, "applied"]));
  for (const [mark, opening] of Object.entries(WARNED)) {
    for (const found of advice.warnings.map((text) => text.match(opening))) {
      if (found) marks.set(Number(found[1]), mark);
    }
  }
  return marks;
}

export const isForced = (advice) => effects(advice).some((effect) => "force" in effect);

// These come with the advice, so they are right for a logged decision too.
export function RuleEffects({ of: advice }) {
  const said = ({ rule, name, fields, force, forbid }) => html`<li>
    ${titleOf(rule, name)} ${forbid ? "forbade" : "forced"}
    ${" "}<bdi>${listed(forbid ?? [force], "conjunction")}</bdi>
    ${fields.length > 0 && html`, because of the query's <bdi>${listed(fields, "conjunction")}</bdi>`}.
  </li>`;
  const found = effects(advice);
  return found.length > 0 && html`<ul class="rules" aria-label="What the rules did">${found.map(said)}</ul>`;
}

export function Rules({ of: advice }) {
  const { rules = [] } = useBench().schema;
  const marks = marksOf(advice);
  const [shown, pager] = usePage([...rules.entries()], 20, "rules");
  const tally = [...Map.groupBy(marks.values(), (mark) => mark)].map(([mark, all]) => `${all.length} ${mark}`);
  const item = ([at, rule]) => html`<li>
    ${titleOf(at + 1, rule.name)}: <bdi>${inWords(rule)}</bdi>${" "}
    ${marks.has(at + 1) && html`
      <span class="tag ${marks.get(at + 1) === "applied" ? "good" : "doubtful"}">${marks.get(at + 1)}</span>`}
  </li>`;
  return rules.length > 0 && html`
    <${Disclosure} name="rules" summary=${`${counted(rules.length, "rule")}: ${tally.join(", ") || "none applied"}`}>
      <ol class="rules" aria-label="Rules">${shown.map(item)}</ol>${pager}
    <//>`;
}
