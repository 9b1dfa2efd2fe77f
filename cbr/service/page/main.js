// The frame around the views.
import { Bench, BenchContext } from "./bench.js";
import { useCall } from "./calls.js";
import { keepFocus } from "./focus.js";
import { html, render, useEffect, useErrorBoundary } from "./html.js";
import { Answer } from "./parts/answers.js";
import { Link } from "./parts/controls.js";
import { VIEWS, relist, reload, set, state, useStore } from "./state.js";
import { grant } from "./token.js";
import { same } from "./values.js";
import { Audit } from "./views/audit.js";
import { Browse } from "./views/browse.js";
import { OpenCase } from "./views/case.js";
import { Decide } from "./views/decide.js";
import { Decisions } from "./views/decisions.js";
import { DraftBar } from "./views/draft.js";
import { Model } from "./views/model.js";
import { Monitor } from "./views/monitor.js";
import { PartitionChoice } from "./views/partitions.js";
import { CaseChooser } from "./views/query.js";
import { Account, SignIn } from "./views/sign-in.js";

const SHOWN = { decide: Decide, browse: Browse, model: Model, audit: Audit, decisions: Decisions, monitor: Monitor };

function Header({ name, children }) {
  useEffect(() => {
    document.title = [VIEWS[state.view], name, "cbr"].filter(Boolean).join(" · ");
  });
  return html`<header>
    <h1>cbr <bdi>${name}</bdi></h1>
    ${children}
    <${Account} />
  </header>`;
}

function Workbench({ info, listing }) {
  const bench = new Bench(info);
  const sample = useCall("sample", { identity: bench.partition, limit: 100 });
  // The first case of a new partition should look like those of the others.
  const others = useCall("sample", sample.reply?.count === 0 && info.cases > 0 && { limit: 100 });
  bench.examples = (others.reply ?? sample.reply)?.cases ?? [];
  bench.refusal = sample.error?.status === 403 && !sample.waiting ? sample.error.message : null;
  // Listing the partitions reads every id, so that is done anew only once a size is seen to be off.
  useEffect(() => {
    const off = sample.reply && sample.reply.count !== bench.sizeOf(sample.body.identity);
    if (off && !listing) relist();
  }, [sample.reply]);
  // Another client may store a schema at any time.
  const latest = useCall("schema", {}, [state.asked, location.hash]).reply;
  useEffect(() => {
    if (latest && !listing && !same(latest, info.schema)) reload();
  }, [latest]);
  useEffect(() => {
    if (!state.partition && bench.identity.length && info.cases) set({ partition: bench.partition });
  });
  return html`<${BenchContext.Provider} value=${bench}>
    <${Header} name=${info.schema.name}>
      <nav aria-label="Views">${Object.entries(VIEWS).map(([view, name]) => html`
        <${Link} to=${{ view }} aria-current=${view === state.view && "page"}>${name}<//>`)}
      </nav>
      <${PartitionChoice} />
    <//>
    <main class=${state.view}><${SHOWN[state.view]} /></main>
    <${DraftBar} />
    ${state.dialog === "choose" && html`<${CaseChooser} />`}
    ${state.opened && html`<${OpenCase} key=${JSON.stringify(state.opened)} />`}
  <//>`;
}

function Base() {
  const info = useCall("info", {}, state.written);
  if (info.reply) return html`<${Workbench} info=${info.reply} listing=${info.waiting} />`;
  return html`<${Header} /><main><${Answer} calls=${[info]} /></main>`;
}

function Page() {
  useStore();
  const [fault] = useErrorBoundary(reportError);
  if (fault) {
    return html`<main><p role="alert" class="problem">
      The page cannot show what this address asks for: ${fault.message}. <a href=".">Start afresh</a>
    </p></main>`;
  }
  // Nothing that was fetched under one grant stays in view under another.
  return html`<${Base} key=${grant()} /><${SignIn} />`;
}

keepFocus();
render(html`<${Page} />`, document.body);
