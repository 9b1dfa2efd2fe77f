import { call } from "./api.js";
import { $, el, fill, valueAt } from "./dom.js";
import { QueryForm } from "./form.js";
import { adviceView, comparisonView, matchCard } from "./views.js";

const hues = new Map();
let schema, form, sample, next = 0, picked = [], busy = false, outdated = false;

const keyOf = (match) =>
  JSON.stringify(Object.fromEntries([
    ...(schema.identity ?? []).map((name) => [name, valueAt(match.case, name)]), [schema.id ?? "id", match.id]]));

function show({ status = "", error = "", advice = [], matches = [] }) {
  $("status").textContent = status;
  $("error").textContent = error;
  $("error").hidden = !error;
  fill($("advice"), advice);
  fill($("matches"), matches);
  fill($("comparison"), []);
}

async function compare() {
  const request = form.request;
  const [key_a, key_b] = picked.map((key) => JSON.parse(key));
  fill($("comparison"), request && key_b ? comparisonView(await call("compare", { ...request, key_a, key_b })) : []);
}

function card(match, query) {
  const key = keyOf(match);
  const node = matchCard(match, {
    schema, query, hues, picked: picked.includes(key),
    onStart: () => { startFrom(match.case); $("answers").focus(); },
    onPick: async ({ target }) => {
      picked = target.checked ? [...picked, key].slice(-2) : picked.filter((other) => other !== key);
      for (const each of $("matches").children) each.querySelector("input").checked = picked.includes(each.dataset.key);
      await compare().catch(fail);
      $("comparison").scrollIntoView({ block: "nearest" });
    },
  });
  node.dataset.key = key;
  return node;
}

async function answer() {
  const request = form.request;
  if (!request) {
    const count = sample.count.toLocaleString("en");
    return show({ status: sample.count ? `${count} cases. Fill in any field, or start from a stored case.` : "This base has no cases yet." });
  }
  const [result, advice] = await Promise.all([call("retrieve", request), schema.solution && call("recommend", request)]);
  const found = result.matches.length;
  picked = picked.filter((key) => result.matches.some((match) => keyOf(match) === key));
  show({
    status: [
      found ? `${found} ${found === 1 ? "match" : "matches"}, ${result.exact ? "exact" : "not exact"}.` : "No cases match in this partition.",
      result.plan.reason && `Searched as ${result.plan.strategy}: ${result.plan.reason}.`,
      result.tied && `${result.tied} cases tie for the last place.`,
      ...new Set([...result.warnings, ...(advice?.warnings ?? [])]),
    ].filter(Boolean).join(" "),
    advice: advice && found ? adviceView(advice) : [],
    matches: result.matches.map((match) => card(match, result.plan.query)),
  });
  await compare();
}

const fail = (error) => show({ error: error.message });

// One request at a time, and one more if the form changed meanwhile: a late answer never wins.
async function refresh() {
  outdated = true;
  if (busy) return;
  $("answers").ariaBusy = busy = true;
  while (outdated) {
    outdated = false;
    await answer().catch(fail);
  }
  $("answers").ariaBusy = busy = false;
}

function startFrom(record) {
  form.startFrom(record);
  refresh();
}

async function download() {
  const { toml } = await call("schema/preview", form.ranking);
  const href = URL.createObjectURL(new Blob([toml], { type: "application/toml" }));
  el("a", { href, download: `${schema.name || "schema"}.toml` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function start() {
  [schema, sample] = await Promise.all([call("schema"), call("sample", { limit: 200 })]);
  form = new QueryForm(schema, sample.cases);
  $("name").textContent = schema.name ?? "";
  $("login").hidden = true;
  $("download").hidden = false;
  $("example").disabled = !sample.count;
  await refresh();
}

$("login").onsubmit = (event) => { event.preventDefault(); start().catch(fail); };
$("query").onsubmit = (event) => { event.preventDefault(); refresh(); };
$("query").oninput = ({ target }) => {
  $("vector-weight-value").value = $("vector-weight").value;
  if (target === $("filter")) form.filter(target.value);
  else refresh();
};
$("example").onclick = () => startFrom(sample.cases[next++ % sample.cases.length]);
$("clear").onclick = () => startFrom({});
$("download").onclick = () => download().catch(fail);
start().catch(fail);
