// Predicts with an exported model and no Python. The rows are a JSON array of objects.
//
//     node predict.js model.onnx rows.json

import { readFile } from "node:fs/promises";
import { InferenceSession, Tensor } from "onnxruntime-web";

// A date such as 2024-01-31 or 2024-01-31T09:30 becomes seconds since 1970, as its own clock reads.
function toNumber(cell) {
  if (cell === null || cell === "") return NaN;
  if (typeof cell === "string" && /^\d{4}-\d\d-\d\d/.test(cell)) {
    return Date.parse(cell.length > 10 ? `${cell}Z` : cell) / 1000;
  }
  return Number(cell);
}

function toTensor({ name, type }, rows) {
  if (!rows.every((row) => name in row)) throw new Error(`A row has no ${name}. Give it, or null.`);
  const cells = rows.map((row) => row[name]);
  return type === "string"
    ? new Tensor(type, cells.map((cell) => String(cell ?? "")))
    : new Tensor(type, Float64Array.from(cells, toNumber));
}

// Whole numbers come as BigInt, which JSON cannot write, and true and false as 1 and 0.
function toCell({ type, data }, row) {
  return { int64: Number, bool: Boolean }[type]?.(data[row]) ?? data[row];
}

const [modelPath, rowsPath] = process.argv.slice(2);
const session = await InferenceSession.create(await readFile(modelPath));
const rows = JSON.parse(await readFile(rowsPath, "utf8"));

const inputs = session.inputMetadata.map((input) => [input.name, toTensor(input, rows)]);
const outputs = Object.entries(await session.run(Object.fromEntries(inputs)));
const predictions = rows.map((_, row) =>
  Object.fromEntries(outputs.map(([name, tensor]) => [name, toCell(tensor, row)])),
);
console.log(JSON.stringify(predictions, null, 2));
