// The sums behind advice: the comparables of an estimate, and the parts of an option's figure.
import { html } from "../html.js";
import { Disclosure } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { clipped, figure, own, percent, spelled, valueAt } from "../values.js";
import { Cited } from "./evidence.js";

const [MOST_CASES, MOST_ADJUSTMENTS] = [5, 4];
const PRIORS = {
  "other cases": "The other cases",
  unknown: "Caution about what is unknown",
  returns: "What whole games have earned",
  bounds: "Keeping it within its range",
};

const signed = (number) => (number > 0 ? "+" : "") + figure(number);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// An appraiser's grid. The features that move the values most have a column each.
export function Comparables({ rows, query, features }) {
  const sizes = new Map();
  for (const row of rows) {
    for (const [name, move] of Object.entries(row.adjustments)) {
      if (name !== "other") sizes.set(name, (sizes.get(name) ?? 0) + row.weight * Math.abs(move));
    }
  }
  const names = [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a)).slice(0, MOST_ADJUSTMENTS);
  const plainly = (record, name) => clipped(spelled(valueAt(record, name)), 30);
  const unshown = (row) => features
    .filter((name) => !(names.includes(name) && own(row.adjustments, name) != null))
    .filter((name) => row.case && plainly(row.case, name).toLowerCase() !== plainly(query, name).toLowerCase())
    .map((name) => `${name} ${plainly(row.case, name) || "missing"}`).join(", ");
  const cells = (row) => {
    const moves = names.map((name) => own(row.adjustments, name));
    const rest = Object.entries(row.adjustments).filter(([name]) => !names.includes(name));
    return [
      html`<${Cited} of=${row} bare />`, figure(row.value),
      ...moves.map((move, at) => move != null && html`${signed(move)}${" "}
        <span class="quiet">(has <bdi>${plainly(row.case, names[at])}</bdi>)</span>`),
      rest.length > 0 && signed(sum(rest.map(([, move]) => move))), figure(row.adjusted), percent(row.weight),
      html`<bdi>${clipped(unshown(row), 120)}</bdi>`,
    ];
  };
  return rows.length > 0 && html`<h3>Comparables</h3>
    <p class="quiet">Each case's value is adjusted for how it differs. Their weighted mean is the estimate.</p>
    <${Table} label="Comparables" wide rows=${rows.map(cells)}
      columns=${["Case", "Value", ...names, "Other", "Adjusted", "Weight", "Also differs in"]} />`;
}

function groupOf({ source, name }) {
  if (source === "case") return PRIORS["other cases"];
  return source === "adjustment" ? "How the query differs from them" : own(PRIORS, name) ?? "What holds overall";
}

export function Contributions({ of: { contributions, options: [first] } }) {
  const leading = contributions.filter((term) => term.source === "case").slice(0, MOST_CASES);
  if (!leading.length) return null;
  const planned = leading.some((term) => term.followed != null);
  const groups = Map.groupBy(contributions.filter((term) => !leading.includes(term)), groupOf);
  const summed = (name, terms) => [name, "", "", "", signed(sum(terms.map((term) => term.value)))];
  const step = (term) => (term.followed == null
    ? ["", "", ""] : [percent(term.weight), figure(term.reward), figure(term.followed)]);
  const rows = [
    ...leading.map((term) => [
      term.name ? html`Case <bdi>${term.name}</bdi>` : "An erased case", ...step(term), signed(term.value),
    ]),
    ...[...groups].map(([name, terms]) => summed(name, terms)),
    summed(html`<b>Total</b>`, contributions),
  ];
  const what = first.expected_reward == null ? "share" : "expected reward";
  return html`<${Disclosure} name="contributions" summary=${`What its ${what} is made of`}>
    ${planned && html`<p class="quiet">
      Each case adds its weight times the sum of its reward and the value of what followed.
    </p>`}
    <${Table} label="Contributions" rows=${rows}
      columns=${["Part", planned && "Weight", planned && "Reward", planned && "What followed", "Adds"]} />
  <//>`;
}
