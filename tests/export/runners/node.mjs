// The JavaScript client and ONNX Runtime for the web, in Node with one thread.
import { readFileSync } from "node:fs";
import * as ort from "../../../clients/javascript/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { CaseBase } from "../../../clients/javascript/cbr.js";

const dist = new URL("../../../clients/javascript/node_modules/onnxruntime-web/dist/", import.meta.url);
ort.env.wasm.numThreads = 1;
ort.env.wasm.wasmBinary = readFileSync(new URL("ort-wasm-simd-threaded.wasm", dist));

/** The JSON file that the command line names. */
export const given = JSON.parse(readFileSync(process.argv[2], "utf8"));
export const open = (model, about, options) =>
  CaseBase.open(ort, Buffer.from(model, "base64"), about, options);
