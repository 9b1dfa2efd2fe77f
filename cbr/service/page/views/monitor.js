// How the logged decisions have gone, period by period, and which features have drifted.
import { useBench } from "../bench.js";
import { useCall } from "../calls.js";
import { html } from "../html.js";
import { Answer } from "../parts/answers.js";
import { Disclosure } from "../parts/frames.js";
import { Table } from "../parts/tables.js";
import { counted, figure, percent, whole } from "../values.js";
import { LogFilter, NoDecisions, filtersOf, timeOf } from "./log-filter.js";
import { PeriodChart } from "./period-chart.js";

const FILTERS = ["since"];
const COLUMNS = {
  decisions: ["Decisions", whole],
  abstentions: ["Without advice", whole],
  novelty: ["Mean novelty", figure],
  feedback: ["With feedback", whole],
  expected_reward: ["Expected reward", figure],
  reward: ["Earned reward", figure],
  calibration_error: ["Calibration error", percent],
};

// `span` is what a chart's scale covers at the least.
const chartsOf = (bench) => [
  {
    title: "Decisions", keys: ["decisions", "abstentions"], span: [0, 2],
    hint: "If more of them go without advice, the cases are no longer covering what is asked.",
  },
  {
    title: "Novelty", keys: ["novelty"], span: [0, 1],
    hint: "About 0.5 means that the queries are like the cases. Near 1, they are unlike any.",
  },
  {
    title: "Reward", keys: ["expected_reward", "reward"], span: bench.rewardRange,
    hint: "If the earned line falls below the expected one, the advice promises more than it earns.",
  },
  {
    title: "Calibration", keys: ["calibration_error"], span: [0, 0.2],
    hint: "The mean gap between expected and earned reward, as a share of the reward's range. Lower is better.",
  },
];

function Chart({ periods, title, keys, span, hint }) {
  const lines = keys.map((key) => ({ name: COLUMNS[key][0], values: periods.map((period) => period[key]) }));
  const isEmpty = lines.every(({ values }) => values.every((value) => value === null));
  const labels = periods.map(({ start }) => timeOf(start));
  return html`<section class="card" aria-label=${title}>
    <h3>${title}</h3>
    ${isEmpty ? html`<p class="quiet">${title === "Novelty"
      ? "None of these queries has a novelty." : "This needs feedback on decisions whose advice was followed."}</p>`
    : html`<${PeriodChart} ...${{ labels, lines, span, hint }} show=${COLUMNS[keys[0]][1]} />`}
  </section>`;
}

function Periods({ periods, total }) {
  const row = (name, period) =>
    [name, ...Object.entries(COLUMNS).map(([key, [, show]]) => (period[key] === null ? "" : show(period[key])))];
  const rows = [...periods.map((period) => row(timeOf(period.start), period)), row(html`<b>All</b>`, total)];
  return html`<section class="card" aria-label="By period">
    <h3>By period</h3>
    <p class="quiet">A period without decisions is left out, here and in the charts.</p>
    <${Table} label="Periods" rows=${rows} columns=${["Starting", ...Object.values(COLUMNS).map(([name]) => name)]} />
  </section>`;
}

function Drift({ drift, drifted }) {
  const row = (each) => [html`<bdi>${each.feature}</bdi>`, each.distance.toFixed(2), each.drifted ? "drifted" : "no clear change"];
  const names = new Intl.ListFormat("en-GB").format(drifted);
  return html`<section class="card" aria-label="Drift">
    <h3>Drift</h3>
    ${drifted.length > 0 && html`<p class="warning">
      Recent queries differ from the stored cases in <b><bdi>${names}</bdi></b>, by more than chance
      ${" "}explains. Advice on such queries rests on cases that are less like them. It improves as such cases are added.
    </p>`}
    ${!drifted.length && html`<p>${drift.length
      ? "No feature has drifted: recent queries look like the stored cases."
      : "There are too few queries or cases to tell. A feature needs values in at least 10 of each."}</p>`}
    ${drift.length > 0 && html`<${Disclosure} name="drift" summary="Each feature's distance">
      <p class="quiet">At 0, the queries' values are spread as the cases' are. At 1, they do not overlap.</p>
      <${Table} label="Drift" columns=${["Feature", "Distance", "Verdict"]} rows=${drift.map(row)} />
    <//>`}
  </section>`;
}

function summaryOf({ decisions, abstentions, feedback, reward }) {
  const earned = feedback ? `, and a mean reward of ${figure(reward)}` : "";
  return `${counted(decisions, "decision")}: ${whole(abstentions)} without advice, ${whole(feedback)} with feedback${earned}.`;
}

export function Monitor() {
  const bench = useBench();
  const filters = filtersOf(FILTERS);
  const found = useCall("monitor", { identity: bench.partition, ...filters });
  const report = found.reply;
  const hasAny = report?.total.decisions > 0;
  return html`
    <h2>How the decisions have gone</h2>
    <${LogFilter} names=${FILTERS} />
    ${found.error?.status === 413 && html`<p>The log is too long to sum up whole. Give a later time under From.</p>`}
    <${Answer} calls=${[found]} status=${hasAny && summaryOf(report.total)}>
      ${report && !hasAny && html`<div class="card"><${NoDecisions} filtered=${"since" in filters} /></div>`}
      ${hasAny && html`
        <${Drift} ...${report} />
        <div class="charts">${chartsOf(bench).map((chart) => html`<${Chart} periods=${report.periods} ...${chart} />`)}</div>
        <${Periods} ...${report} />`}
    <//>`;
}
