import { useBench } from "../bench.js";
import { formCalled } from "../forms.js";
import { html } from "../html.js";
import { Field, Link, Select } from "../parts/controls.js";
import { usePage } from "../parts/tables.js";
import { go } from "../state.js";
import { counted, holdsWords, same } from "../values.js";

const MOST_CHOICES = 100;

export function PartitionChoice() {
  const bench = useBench();
  if (!bench.identity.length) return null;
  const { partitions, cases } = bench.info;
  const option = (partition, size) => [JSON.stringify(partition), `${bench.nameOf(partition)} (${size})`];
  const options = new Map([
    option({}, counted(cases)),
    ...partitions.slice(0, MOST_CHOICES).map((each) => option(each.identity, counted(each.cases))),
    option(bench.partition, bench.refusal ? "not allowed" : counted(bench.count)),
  ]);
  return html`<${Select} label="Partition" value=${JSON.stringify(bench.partition)}
    options=${[...options]} onChoice=${(chosen) => go({ partition: JSON.parse(chosen) })} />`;
}

export function PartitionList() {
  const bench = useBench();
  const words = formCalled("filters").field("partitions");
  const { partitions, cases } = bench.info;
  const found = partitions.filter((each) => holdsWords(bench.nameOf(each.identity), words.value));
  const [shown, pager] = usePage(found, 10, "partitions", "person");
  return html`<section class="card partitions" aria-label="Partitions">
    <h2>${counted(partitions.length, "partition")}</h2>
    <p class="quiet">By <bdi>${bench.identity.join(", ")}</bdi></p>
    ${partitions.length > 10 && html`
      <${Field} label="Find a partition" type="search" ...${words} />`}
    <ul>${[{ identity: {}, cases }, ...shown].map((each) => html`<li class="row">
      <${Link} class="grow" to=${{ partition: each.identity }}
        aria-current=${same(each.identity, bench.partition)}>${bench.nameOf(each.identity)}<//>
      <span>${counted(each.cases)}</span>
    </li>`)}</ul>
    ${pager}
  </section>`;
}

// Why the chosen partition has no case to show.
export function emptiness(bench) {
  const { cases, superseded } = bench.info;
  if (bench.refusal) return `${bench.refusal} Choose another under Partition.`;
  if (cases && Object.keys(bench.partition).length) {
    return `The partition ${bench.nameOf(bench.partition)} has no cases in use. ` +
      `Others have ${counted(cases)}: choose one under Partition.`;
  }
  return superseded ? "Every case here is superseded." : "There are no cases here yet.";
}
