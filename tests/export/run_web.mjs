// Runs models in onnxruntime-web: `node run_web.mjs FOLDER_WITH_NODE_MODULES`.
// Each line of input is a job in JSON, and each line of output its results. Arrays are in base64.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

const ort = createRequire(join(resolve(process.argv[2]), "index.js"))("onnxruntime-web");
ort.env.wasm.numThreads = 1;

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

function decode({ type, shape, data }) {
  const bytes = Uint8Array.from(Buffer.from(data, "base64"));
  return new ort.Tensor(type, type === "uint8" ? bytes : new Float32Array(bytes.buffer), shape);
}

function encode({ dims, data }) {
  return { shape: dims, data: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64") };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { path, inputs } = JSON.parse(line);
  try {
    const session = await ort.InferenceSession.create(readFileSync(path), { executionProviders: ["wasm"] });
    console.log(JSON.stringify({ outputs: mapValues(await session.run(mapValues(inputs, decode)), encode) }));
    await session.release();
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
