import { el, spelled, table, valueAt } from "./dom.js";

const percent = (share) => `${Math.round(100 * share)}%`;
const label = (row) => (row.source === "feature" ? row.name : `${row.name} (${row.source})`);
const LEGEND = 6;

function contributions(match, hues) {
  const colour = (node, row) => {
    if (!hues.has(label(row))) hues.set(label(row), (215 + 137.5 * hues.size) % 360);
    node.style.background = `oklch(0.68 0.13 ${hues.get(label(row))})`;
    return node;
  };
  const gains = match.breakdown.filter((row) => row.value > 0);
  const bar = el("div", { className: "bar", role: "img", ariaLabel: `Score ${match.score.toFixed(4)}` },
    gains.map((row) => {
      const part = colour(el("span", { title: `${label(row)}: ${row.value.toFixed(4)}` }), row);
      part.style.width = `${100 * row.value}%`;
      return part;
    }));
  const largest = gains.toSorted((a, b) => b.value - a.value).slice(0, LEGEND);
  return [bar, el("p", { className: "legend" },
    largest.map((row) => el("span", {}, colour(el("i"), row), `${label(row)} ${row.value.toFixed(2)}`)),
    gains.length > LEGEND && el("span", {}, `and ${gains.length - LEGEND} more`))];
}

function excerpt({ field, text, highlights }) {
  const letters = [...text]; // The offsets count code points.
  const parts = [];
  let done = 0;
  for (const [start, end] of highlights) {
    parts.push(letters.slice(done, start).join(""), el("mark", {}, letters.slice(start, end).join("")));
    done = end;
  }
  return el("blockquote", {}, el("b", {}, `${field}: `), parts, letters.slice(done).join(""));
}

function details(match, query) {
  const scored = new Set(match.breakdown.map(label));
  const own = (record, row) => (row.source === "feature" ? spelled(valueAt(record, row.name)) || "missing" : "");
  const node = el("details", {}, el("summary", {}, "Breakdown and record"));
  node.addEventListener("toggle", () => node.append(table(["field", "query", "case", "similarity", "weight", "value"], [
    ...match.breakdown.map((row) => [label(row), own(query, row), own(match.case, row),
      ...[row.similarity, row.weight, row.value].map((number) => number.toFixed(4))]),
    ...Object.entries(match.case).filter(([name]) => !scored.has(name))
      .map(([name, value]) => [name, "", spelled(value), "", "", ""]),
  ])), { once: true });
  return node;
}

export function matchCard(match, { schema, query, hues, picked, onStart, onPick }) {
  const solution = schema.solution && spelled(valueAt(match.case, schema.solution));
  const pick = el("input", { type: "checkbox", checked: picked, onchange: onPick, ariaLabel: `Compare case ${match.id}` });
  return el("li", { className: "card" },
    el("div", { className: "row" },
      el("strong", { className: "score" }, match.score.toFixed(4)),
      Math.abs(match.similarity - match.score) > 5e-5 &&
        el("span", { title: "How like the query it is, whatever the other matches are" }, `similarity ${match.similarity.toFixed(2)}`),
      el("h2", { className: "grow" }, `Case ${match.id}`, solution && el("span", {}, ` · ${solution}`)),
      el("label", {}, pick, " Compare"),
      el("button", { type: "button", onclick: onStart }, "Start from this case")),
    contributions(match, hues),
    match.excerpt && excerpt(match.excerpt),
    el("p", { className: "reasons" },
      match.reasons.map((reason) => el("span", { title: (reason.context.fields ?? []).join(", ") },
        `${reason.code.replaceAll("_", " ")} ${reason.weight ? percent(reason.weight) : ""}`)),
      match.coverage < 1 && el("span", { className: "doubt" }, `has values for ${percent(match.coverage)} of the query`)),
    details(match, query));
}

export function adviceView(advice) {
  const short = (number) => String(+number.toPrecision(5));
  const rated = advice.options.some((option) => option.expected_reward != null);
  const verdict = advice.interval
    ? `${short(advice.solution)} (90% interval ${advice.interval.map(short).join(" to ")})`
    : `${spelled(advice.solution)} (confidence ${percent(advice.confidence)})`;
  return [
    el("h2", {}, advice.solution == null ? "No recommendation" : `Recommended: ${verdict}`),
    el("p", {}, advice.reason),
    advice.steps.length > 0 && table(["step", "action", "support", "why"],
      advice.steps.map((step) => [spelled(step.step), step.action, percent(step.support), step.reason])),
    advice.options.length > 0 && table(["option", "support", ...(rated ? ["expected reward"] : []), "evidence"],
      advice.options.map((option) => [
        spelled(option.solution), percent(option.support),
        ...(rated ? [option.expected_reward.toFixed(2)] : []),
        option.evidence.slice(0, 4).map((match) => `${match.id} (${match.score.toFixed(2)})`).join(", ") +
          (option.cases > 4 ? ` and ${option.cases - 4} more` : ""),
      ])),
  ];
}

export function comparisonView({ a, b, rows }) {
  const side = (row, value, similarity) =>
    `${row.source === "feature" ? spelled(value) || "missing" : ""} (${similarity?.toFixed(2) ?? "not counted"})`;
  return [
    el("h2", {}, `Case ${a.id} (${a.score.toFixed(4)}) beside case ${b.id} (${b.score.toFixed(4)})`),
    table(["feature", "query", a.id, b.id, "difference"], rows.map((row) => [
      label(row), spelled(row.query), side(row, row.a, row.similarity_a), side(row, row.b, row.similarity_b),
      `${row.difference > 0 ? "+" : ""}${row.difference.toFixed(4)}`,
    ])),
  ];
}
