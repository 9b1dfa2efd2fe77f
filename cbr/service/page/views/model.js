// The features beside what they do to the ranking.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Answer } from "../parts/answers.js";
import { Link } from "../parts/controls.js";
import { Panes } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { useAsked } from "../requests.js";
import { same } from "../values.js";
import { verdictOf } from "./advice.js";
import { CaseLink, Solution } from "./case-parts.js";
import { Download } from "./draft.js";
import { Feature } from "./feature.js";
import { QuerySummary, StartFromCase } from "./query.js";
import { Trials } from "./trials.js";
import { useFeatureFilter } from "./weight.js";

const FOLLOWED = 50; // How far down the stored schema's ranking a case is looked for.

function Features({ curves }) {
  const [found, filter] = useFeatureFilter();
  const drawn = new Map(curves.error ? [] : curves.reply?.curves.map((each) => [each.feature, each]));
  return html`
    <div class="row"><h2 class="grow">Features</h2><${Download} /></div>
    ${filter}
    <${Answer} calls=${[curves]} status=${useBench().features.length
      ? "Changes here are only tried, until you store them." : "This schema scores text alone."} />
    <div class="answered" aria-busy=${curves.waiting}>${found.map(([name, feature]) =>
      html`<${Feature} key=${name} ...${{ name, feature }} curve=${drawn.get(name)} />`)}
    </div>`;
}

function Moves({ matches, before }) {
  const bench = useBench();
  function move(key, at) {
    const was = before.findIndex((match) => same(bench.keyOf(match.case), key));
    if (was < 0) return html`<span class="tag good">▲ new</span>`;
    return was === at ? "as before"
      : html`<span class="tag ${was > at ? "good" : "bad"}">${was > at ? "▲" : "▼"} from ${was + 1}</span>`;
  }
  const row = (match, at) => {
    const key = bench.keyOf(match.case);
    return [at + 1, html`<${CaseLink} of=${key} /> <${Solution} of=${match.case} />`,
      match.score.toFixed(4), before && move(key, at)];
  };
  return html`<${Table} label="Ranking" rows=${matches.slice(0, FOLLOWED).map(row)}
    columns=${["Rank", "Case", "Score", Boolean(before) && "Against the stored schema"]} />`;
}

export function Model() {
  const bench = useBench();
  const { hasQuery, isTrying } = bench;
  const advised = hasQuery && bench.solution.length > 0;
  const curves = useAsked("curves");
  const now = useAsked("retrieve", hasQuery);
  const before = useAsked("retrieve", hasQuery && isTrying && { k: FOLLOWED }, { stored: true });
  const advice = useAsked("recommend", advised);
  const stored = useAsked("recommend", advised && isTrying, { stored: true });

  const verdicts = [
    advice.reply && `${verdictOf(advice.reply)}.`,
    stored.reply && `With the stored schema: ${verdictOf(stored.reply).replace("Advice: ", "")}.`,
    now.reply?.matches.length === 0 && "No case matches.",
  ];
  const top = now.reply && `Best: ${now.reply.matches.slice(0, 5).map((match) => match.id).join(", ")}`;
  const results = html`
    <section class="card" aria-label="Ranking">
      <div class="row"><h2 class="grow">Ranking</h2><${StartFromCase} /></div>
      ${hasQuery ? html`<${QuerySummary} />` : html`<p>
        To see the ranking move, start from a case, or ask under <${Link} to=${{ view: "decide" }}>Decide<//>.
      </p>`}
      <${Answer} calls=${[now, before, advice, stored]} status=${verdicts.filter(Boolean).join(" ")}>
        ${now.reply && html`<${Moves} matches=${now.reply.matches} before=${before.reply?.matches} />`}
      <//>
    </section>
    <${Trials} />`;
  const gist = (curves.error ?? now.error)?.message ?? top ?? "Ranking, evaluating and tuning";
  return html`<${Panes} label="Effects" ...${{ gist, results }}><${Features} curves=${curves} /><//>`;
}
