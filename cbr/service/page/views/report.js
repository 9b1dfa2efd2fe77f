// An evaluation: its figures beside a plain guess, what is taken for what, and whether chances hold.
import { useBench } from "../bench.js";
import { html } from "../html.js";
import { Disclosure } from "../parts/frames.js";
import { Scroller, Table } from "../parts/tables.js";
import { clipped, counted, figure, own, percent, spelled, whole } from "../values.js";
import { CaseLink } from "./case-parts.js";
import { Plot } from "./plot.js";

const MOST_CLASSES = 20;
const fine = (share) => `${(100 * share).toFixed(1)}%`;

// Each figure's name, that of a plain guess's, and how both are shown.
const FIGURES = {
  accuracy: ["Advised what the case has", "baseline", fine],
  error: ["Mean error", "baseline", figure],
  r2: ["Variance explained", null, fine],
  interval_coverage: ["Truths inside their 90% interval", null, fine],
  calibration_error: ["Mean gap between confidence and accuracy", null, fine],
  cost: ["Mean cost", "baseline_cost", figure],
  reward: ["Estimated reward, against what was earned", "baseline_reward", figure],
  unsupported: ["Advice that was almost never tried in such cases", null, fine],
};

function Figures({ of: report }) {
  const rows = Object.entries(FIGURES).filter(([key]) => key in report).map(([key, [name, plain, show]]) => [
    name, show(report[key]) + (key === "reward" ? ` ± ${figure(report.reward_error)}` : ""),
    plain ? show(report[plain]) : "",
  ]);
  return html`<${Table} label="Figures" columns=${["Figure", "This schema", "Baseline"]} rows=${rows} />`;
}

function Periods({ of: periods }) {
  const keys = ["accuracy", "error", "reward"].filter((key) => key in periods[0]);
  const row = (period) => [
    `${period.from} to ${period.to}`, whole(period.cases),
    ...keys.map((key) => (period[key] === null ? "" : FIGURES[key][2](period[key]))),
  ];
  const columns = ["Period", "Cases", ...keys.map((key) => key[0].toUpperCase() + key.slice(1))];
  return html`<h3>By period</h3><${Table} label="By period" columns=${columns} rows=${periods.map(row)} />`;
}

function Confusion({ of: confusion }) {
  const total = (truth) => Object.values(own(confusion, truth) ?? {}).reduce((sum, n) => sum + n, 0);
  const all = [...new Set(Object.entries(confusion).flatMap(([truth, row]) => [truth, ...Object.keys(row)]))];
  const classes = all.sort((a, b) => total(b) - total(a)).slice(0, MOST_CLASSES).sort();
  function cell(truth, advice) {
    const count = own(own(confusion, truth), advice) ?? 0;
    const style = { "--share": `${(45 * count) / (total(truth) || 1)}%` };
    return html`<td class=${truth === advice ? "right" : "wrong"} style=${style}>${whole(count)}</td>`;
  }
  return html`<h3>Confusion matrix</h3>
    <${Scroller} label="Confusion matrix"><table class="confusion">
      <caption class="quiet">
        A row for each truth, and a column for each advice.
        ${all.length > classes.length && ` These are the ${classes.length} commonest of ${whole(all.length)}.`}
      </caption>
      <thead><tr>${["Truth", ...classes].map((x) => html`<th scope="col">${clipped(x, 30)}</th>`)}</tr></thead>
      <tbody>${classes.map((truth) => html`<tr>
        <th scope="row">${clipped(truth, 30)}</th>${classes.map((advice) => cell(truth, advice))}
      </tr>`)}</tbody>
    </table><//>`;
}

function Calibration({ of: bins }) {
  const most = Math.max(...bins.map((bin) => bin.cases));
  const draw = (x, y) => html`
    <line class="ideal" x1=${x(0)} y1=${y(0)} x2=${x(1)} y2=${y(1)} />
    ${bins.map((bin) => html`
      <circle cx=${x(bin.confidence)} cy=${y(bin.accuracy)} r=${2 + 6 * Math.sqrt(bin.cases / most)} />`)}`;
  return html`<h3>Calibration</h3>
    <figure>
      <figcaption class="quiet">
        How often the advice was right, by its confidence. Dots below the line are too sure; larger
        ${" "}ones have more cases.
      </figcaption>
      <${Plot} label="Calibration plot" height=${160} draw=${draw} ticks=${[[0, 0], [0.5, "confidence 0.5"], [1, 1]]} />
    </figure>
    <${Disclosure} name="calibration" summary="As a table">
      <${Table} label="Calibration" columns=${["Confidence", "Right", "Cases"]}
        rows=${bins.map((bin) => [percent(bin.confidence), percent(bin.accuracy), whole(bin.cases)])} />
    <//>`;
}

function Worst({ of: errors }) {
  const bench = useBench();
  const shown = (value) => clipped(typeof value === "number" ? figure(value) : spelled(value));
  const row = (each) => [html`<${CaseLink} of=${bench.keyOf(each.case)} />`, shown(each.truth), shown(each.advice)];
  return errors.length > 0 && html`<${Disclosure} name="worst" summary="The worst errors">
    <${Table} label="Worst errors" columns=${["Case", "Truth", "Advice"]} rows=${errors.map(row)} />
  <//>`;
}

export const Report = ({ of: report }) => html`
  <p>
    ${counted(report.cases)} tested, ${report.method}.
    ${report.unanswered > 0 && ` ${whole(report.unanswered)} got no advice.`}
    ${"followed" in report && " Advice here follows outcomes, so judge it by the reward. " +
      "The other figures are of imitating what was done."}
  </p>
  <${Figures} of=${report} />
  ${report.periods && html`<${Periods} of=${report.periods} />`}
  ${report.confusion && html`<${Confusion} of=${report.confusion} />`}
  ${report.calibration && html`<${Calibration} of=${report.calibration} />`}
  <${Worst} of=${report.worst} />`;
