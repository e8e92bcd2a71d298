// A picture through a model, tile by tile, on a worker for each core.

const TILE = 224, MOST_WORKERS = 8;
const NO_DOWNLOAD = "The model could not be downloaded. Check your connection and try again.";

// A failure whose message is fit for the visitor.
export class Problem extends Error {}

async function findModel({ family, scale }, signal) {
  const models = await fetch("models/index.json", { signal, cache: "no-cache" })
    .then((response) => response.json())
    .catch(() => { throw new Problem(NO_DOWNLOAD); });
  const model = models.find((each) => each.family === family && each.scale === scale);
  if (!model) throw new Problem("This site does not have that model at that size.");
  return model;
}

function isGrey(context) {
  const { width, height } = context.canvas;
  for (let y = 0; y < height; y += TILE) {
    const { data } = context.getImageData(0, y, width, TILE);
    for (let n = 0; n < data.length; n += 4) if (data[n] !== data[n + 1] || data[n] !== data[n + 2]) return false;
  }
  return true;
}

function ask(worker, message, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stop = () => reject(signal.reason);
    signal.addEventListener("abort", stop);
    worker.onmessage = ({ data }) => {
      signal.removeEventListener("abort", stop);
      data.error ? reject(new Error(data.error)) : resolve(data);
    };
    worker.onerror = (event) => reject(new Error(event.message));
    worker.postMessage(message);
  });
}

// Fills the canvas `after` from the canvas `before`. Each run has new workers, so that no failure outlives it.
export async function enlarge(before, after, settings, signal, onProgress) {
  const { file, halo } = await findModel(settings, signal), { scale, strength } = settings, { width, height } = before;
  const source = before.getContext("2d"), target = after.getContext("2d");
  // Hidden colour is filled from this far away, and the model sees that from `halo` away.
  const radius = Math.max(8, halo + 2), margin = halo + radius, setup = { file, halo, radius, strength, grey: isGrey(source) };
  const tiles = [];
  for (let y = 0; y < height; y += TILE) for (let x = 0; x < width; x += TILE) tiles.push([x, y]);
  const total = tiles.length, count = Math.min(navigator.hardwareConcurrency ?? 2, MOST_WORKERS, total);
  const workers = Array.from({ length: count }, () => new Worker("worker.js", { type: "module" }));
  let done = 0, started;

  async function work(worker) {
    await ask(worker, { setup }, signal).catch(() => { throw new Problem(NO_DOWNLOAD); });
    started ??= performance.now();
    while (tiles.length) {
      const [x, y] = tiles.shift(), left = Math.max(0, x - margin), top = Math.max(0, y - margin);
      const right = Math.min(width, x + TILE + margin), bottom = Math.min(height, y + TILE + margin);
      const wanted = { left: x - left, top: y - top, width: Math.min(TILE, width - x), height: Math.min(TILE, height - y) };
      const { tile } = await ask(worker, { window: source.getImageData(left, top, right - left, bottom - top), wanted }, signal);
      signal.throwIfAborted();
      target.putImageData(tile, x * scale, y * scale);
      done++;
      // The workers finish their first tiles together.
      onProgress(done / total, (performance.now() - started) / 1000 * (total - done) / Math.max(done, count));
    }
  }

  try {
    await Promise.all(workers.map(work));
  } finally {
    workers.forEach((worker) => worker.terminate());
  }
}
