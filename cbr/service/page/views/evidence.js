// The cases behind advice: as they are now, or for a logged decision, as they were then.
import { useBench } from "../bench.js";
import { createContext, html, useContext } from "../html.js";
import { Disclosure } from "../parts/frames.js";
import { usePage } from "../parts/tables.js";
import { clipped, counted, spelled, valueAt } from "../values.js";
import { CaseLink, RewardsOf, Solution } from "./case-parts.js";

// The logged decision whose advice is shown, if it is one.
export const Logged = createContext(null);
export const useLogged = () => useContext(Logged);

const isErased = (record) => !Object.keys(record ?? {}).length;

// A logged case is named by the decision's partition, because the schema may have changed since.
export function Cited({ of: { id, case: record }, bare }) {
  const [bench, logged] = [useBench(), useLogged()];
  if (isErased(record)) return html`<span class="quiet">An erased case</span>`;
  return html`<${CaseLink} of=${logged ? { ...logged.key, [bench.id]: id } : bench.keyOf(record)} bare=${bare} />`;
}

// Names beside their values. It stays two columns on a narrow screen.
export function Values({ label, of: record }) {
  const row = ([name, value]) => html`<tr><th scope="row">${name}</th><td class="lines">${spelled(value) || "missing"}</td></tr>`;
  const fields = Object.entries(record).filter(([name]) => !name.startsWith("_cbr"));
  return html`<table class="values" aria-label=${label}><tbody>${fields.map(row)}</tbody></table>`;
}

// Only the decision's own copy is read, so nothing that has happened to the case since can show.
function AsItWas({ of: match }) {
  const [{ schema }, logged] = [useBench(), useLogged()];
  const outcome = valueAt(match.case, schema.outcome);
  return html`
    ${outcome != null && html`<span class="tag"><bdi>${schema.outcome}</bdi> ${clipped(spelled(outcome), 20)}</span>`}
    ${match.count > 1 && html` <span class="tag">${counted(match.count, "experience")}</span>`}
    ${!isErased(match.case) && html`
      <${Disclosure} name=${JSON.stringify(["as it was", logged.id, match.id])} summary="As it was then">
        <${Values} label=${`Case ${match.id} as it was`} of=${match.case} />
      <//>`}`;
}

function EvidenceList({ matches, solutions }) {
  const [bench, logged] = [useBench(), useLogged()];
  const [shown, pager] = usePage(matches, 10, "evidence");
  return html`<ul class="evidence">${shown.map((match, at) => html`
    <li key=${logged ? at : JSON.stringify(bench.keyOf(match.case))}>
      <${Cited} of=${match} /> <span class="quiet">score ${match.score.toFixed(2)}</span>
      ${" "}${solutions && html`<${Solution} of=${match.case} />`}
      ${" "}${logged ? html`<${AsItWas} of=${match} />` : html`<${RewardsOf} of=${bench.keyOf(match.case)} />`}
    </li>`)}
  </ul>${pager}`;
}

export function Evidence({ name, matches, count = matches.length, solutions }) {
  const logged = useLogged();
  if (!matches.length) return "no cases";
  const summary = counted(count) + (count > matches.length ? `, the best ${matches.length}` : "");
  return html`<${Disclosure} name=${`evidence ${logged?.id ?? ""} ${name}`} summary=${summary}>
    <${EvidenceList} ...${{ matches, solutions }} />
  <//>`;
}
