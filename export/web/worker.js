// Runs the model on tiles, off the main thread.

import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import { fillHiddenColour, isEvenAround } from "./transparency.js";

// The page runs a worker on each core already.
ort.env.wasm.numThreads = 1;
let setup, session;

const luma = (rgb, n) => Math.round(0.299 * rgb[n] + 0.587 * rgb[n + 1] + 0.114 * rgb[n + 2]);

// Three `channels` of the wanted part of a window, enlarged. Gives the samples, and where each wanted pixel starts.
async function enlarged(window, wanted, channels, strength) {
  const left = Math.max(0, wanted.left - setup.halo), top = Math.max(0, wanted.top - setup.halo);
  const width = Math.min(window.width, wanted.left + wanted.width + setup.halo) - left;
  const height = Math.min(window.height, wanted.top + wanted.height + setup.halo) - top;
  const rgb = new Uint8Array(width * height * 3), { data } = window;
  for (let y = 0, n = 0; y < height; y++) {
    for (let x = 0; x < width; x++) for (const channel of channels) rgb[n++] = data[4 * ((top + y) * window.width + left + x) + channel];
  }
  const { upscaled } = await session.run({
    image: new ort.Tensor("uint8", rgb, [1, height, width, 3]),
    denoise: new ort.Tensor("float32", [strength], [1]),
  });
  const scale = upscaled.dims[2] / width, first = (wanted.top - top) * scale * width * scale + (wanted.left - left) * scale;
  return { scale, samples: upscaled.data, at: (x, y) => 3 * (first + y * width * scale + x) };
}

async function tileOf(window, wanted) {
  const { data } = window, isEven = data.every((sample, n) => n % 4 < 3 || sample === data[3]);
  if (!isEven) fillHiddenColour(window, setup.radius);
  const { scale, samples, at } = await enlarged(window, wanted, [0, 1, 2], setup.strength);
  // Opacity is a grey picture of its own, and is never cleaned.
  const opacity = isEven ? null : await enlarged(window, wanted, [3, 3, 3], 0);
  const tile = new ImageData(wanted.width * scale, wanted.height * scale), result = tile.data;
  for (let y = 0, n = 0; y < tile.height; y++) {
    for (let x = 0; x < tile.width; x++, n += 4) {
      const from = at(x, y), column = wanted.left + Math.floor(x / scale), row = wanted.top + Math.floor(y / scale);
      for (let channel = 0; channel < 3; channel++) result[n + channel] = setup.grey ? luma(samples, from) : samples[from + channel];
      result[n + 3] = isEven || isEvenAround(window, column, row) ? data[4 * (row * window.width + column) + 3] : luma(opacity.samples, from);
    }
  }
  return tile;
}

onmessage = async ({ data }) => {
  try {
    if (data.setup) session = await ort.InferenceSession.create((setup = data.setup).file);
    postMessage({ tile: data.window && (await tileOf(data.window, data.wanted)) });
  } catch (error) {
    postMessage({ error: String(error) });
  }
};
