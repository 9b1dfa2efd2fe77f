// Prints the client's answers to each job in a file: first what to learn, then what to ask.
import { readFileSync } from "node:fs";
import * as ort from "../../../clients/javascript/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { CaseBase } from "../../../clients/javascript/cbr.js";

const read = (path) => JSON.parse(readFileSync(path, "utf8"));
ort.env.wasm.numThreads = 1;
ort.env.wasm.wasmBinary = readFileSync(new URL("../../../clients/javascript/node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm", import.meta.url));
const answers = [];
for (const job of read(process.argv[2])) {
  const model = readFileSync(job.model), first = await CaseBase.open(ort, model, read(`${job.model}.json`));
  for (const case_ of job.learn) {
    try {
      first.learn(case_.id, case_, case_.move, case_.won);
    } catch (error) {
      if (!error.message.includes("is taken")) throw error;
    }
  }
  const base = new CaseBase(ort, first.session, JSON.parse(JSON.stringify(first.about))), said = [];
  for (const { query, among } of job.ask) {
    said.push(await base.ask(query, among ?? undefined).catch((error) => ({ error: error.message })));
  }
  answers.push(said);
}
console.log(JSON.stringify(answers));
