// The nearest cases: what each did, how that went, and why it ranks where it does.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Button } from "../parts/controls.js";
import { Disclosure } from "../parts/frames.js";
import { Table, usePage } from "../parts/tables.js";
import { set, state } from "../state.js";
import { counted, own, percent, same, valueAt, whole } from "../values.js";
import { CaseLink, RewardsOf, Solution } from "./case-parts.js";
import { Comparison } from "./comparison.js";
import { ScoreBar, leadingParts, nameOf } from "./score.js";
import { Texts } from "./texts.js";

const REASONS = {
  exact_match: "same values", close_value: "close values", related_category: "related categories",
  semantic_match: "like in meaning", keyword_match: "shared words", salient: "important",
  proven_outcome: "went well", diversity: "picked for variety",
};

const Reason = ({ code, weight, context }) => html`<span class="tag" title=${context.fields?.join(", ")}>
  ${REASONS[code] ?? code} ${weight > 0 && percent(weight)}
</span>`;

function Differences({ of: match, query }) {
  const bench = useBench();
  const features = match.breakdown.filter((row) => row.source === "feature");
  const loss = (row) => row.weight * (1 - row.similarity);
  const worst = features.filter((row) => row.similarity < 1).sort((a, b) => loss(b) - loss(a));
  const said = (name, value) => bench.say(name, value, 40);
  const differences = worst.slice(0, 2).map(({ name }, at) => html`${at > 0 && "; "}
    <bdi>${name}</bdi> <bdi>${said(name, valueAt(match.case, name))}</bdi>
    ${" "}(asked <bdi>${said(name, own(query, name))}</bdi>)`);
  return features.length > 0 && html`<p>
    ${worst.length ? html`<b>Differs most: </b>${differences}.` : "It fits every feature that counts."}
    ${match.coverage < 1 && ` It has values for ${percent(match.coverage)} of what was asked.`}
  </p>`;
}

function Breakdown({ of: match, query }) {
  const bench = useBench();
  const row = (part) => {
    const values = [own(query, part.name), valueAt(match.case, part.name)];
    return [
      nameOf(part),
      ...values.map((value) => (part.source === "feature" ? bench.say(part.name, value, 200) : "")),
      ...[part.similarity, part.weight, part.value].map((number) => number.toFixed(4)),
    ];
  };
  return html`<${Table} label=${`Breakdown of case ${match.id}`} rows=${match.breakdown.map(row)}
    columns=${["Part", "Asked", "This case", "Similarity", "Share", "Adds"]} />`;
}

function Match({ of: match, rank, query, leading, children }) {
  const bench = useBench();
  const key = bench.keyOf(match.case);
  const others = state.compared.filter((each) => !same(each, key));
  const picked = others.length < state.compared.length;
  return html`<li class="card">
    <div class="row">
      <span class="rank quiet">${whole(rank)}.</span>
      <strong class="score">${match.score.toFixed(4)}</strong>
      <h3><${CaseLink} of=${key} /></h3>
      <${Solution} of=${match.case} /><${RewardsOf} of=${key} />
      ${match.count > 1 && html`<span class="tag">${counted(match.count, "experience")}</span>`}
      ${Math.abs(match.similarity - match.score) > 5e-5 && html`
        <span class="quiet">similarity ${match.similarity.toFixed(2)}</span>`}
      <span class="row end">
        <label>
          <input type="checkbox" checked=${picked} aria-label=${`Compare case ${match.id}`}
            onChange=${() => set({ compared: picked ? others : [...others, key].slice(-2) })} /> Compare
        </label>
        <${Button} onClick=${() => bench.startFrom(match.case)}>Start from this case<//>
      </span>
    </div>
    ${children}
    <${ScoreBar} of=${match} leading=${leading} />
    <${Differences} of=${match} query=${query} />
    <${Texts} of=${match} />
    <${Disclosure} name=${`breakdown ${JSON.stringify(key)}`} summary="Breakdown">
      <p class="row">${match.reasons.map((reason) => html`<${Reason} ...${reason} />`)}</p>
      <${Breakdown} of=${match} query=${query} />
    <//>
  </li>`;
}

// The comparison opens under the box that was ticked last, so that both can be in view.
export function Matches({ of: { matches, plan }, areFar }) {
  const bench = useBench();
  const [shown, pager, offset] = usePage(matches, 20, "matches");
  const leading = leadingParts(shown);
  const ticked = shown.find((match) => same(bench.keyOf(match.case), state.compared[1]));
  return matches.length > 0 && html`
    <h2>${areFar ? "The nearest cases, though none is close" : "Nearest cases"}</h2>
    ${plan.text && html`<p class="quiet">
      A text's score is relative to the other hits, so judge by the similarity. It was searched
      ${" "}as ${plan.strategy}: ${plan.reason}.
    </p>`}
    ${!ticked && html`<${Comparison} />`}
    <ol class="matches ${areFar ? "far" : ""}" start=${offset + 1}>${shown.map((match, at) => html`
      <${Match} key=${JSON.stringify(bench.keyOf(match.case))} of=${match} rank=${offset + at + 1}
        query=${plan.query} leading=${leading}>${match === ticked && html`<${Comparison} />`}<//>`)}
    </ol>
    ${pager}`;
}
