// Needs model.onnx beside it: keras-symsr export symsr_small_x2 --uint8 -o model.onnx

// HALO covers every preset, so tiles meet without seams.
const TILE = 192, HALO = 16, MAX_PIXELS = 8e6;
const [status, before, after] = ["[role=status]", "#before", "#after"].map((name) => document.querySelector(name));
let session, queue = Promise.resolve();

async function enlarge({ data, width, height }) {
  session ??= await ort.InferenceSession.create("model.onnx");
  const rgb = Uint8Array.from(data.filter((_, n) => n % 4 < 3));
  const { upscaled } = await session.run({ image: new ort.Tensor("uint8", rgb, [1, height, width, 3]) });
  const result = new ImageData(upscaled.dims[2], upscaled.dims[1]), colours = upscaled.data;
  for (let from = 0, to = 0; from < colours.length; to++) result.data[to] = to % 4 < 3 ? colours[from++] : 255;
  result.data[result.data.length - 1] = 255;
  return result;
}

async function show(file) {
  const picture = await createImageBitmap(file), { width, height } = picture;
  if (width * height > MAX_PIXELS) throw new Error(`this page takes up to ${MAX_PIXELS / 1e6} megapixels`);
  const source = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  source.fillStyle = "white";
  source.fillRect(0, 0, width, height);
  source.drawImage(picture, 0, 0);
  const scale = (await enlarge(new ImageData(1, 1))).width;
  for (const canvas of [before, after]) Object.assign(canvas, { width: width * scale, height: height * scale });
  before.getContext("2d").drawImage(source.canvas, 0, 0, before.width, before.height);
  document.querySelector("main").hidden = false;
  for (let y = 0; y < height; y += TILE) {
    for (let x = 0; x < width; x += TILE) {
      const left = Math.max(0, x - HALO), top = Math.max(0, y - HALO);
      const right = Math.min(width, x + TILE + HALO), bottom = Math.min(height, y + TILE + HALO);
      const tile = await enlarge(source.getImageData(left, top, right - left, bottom - top));
      after.getContext("2d").putImageData(tile, ...[left, top, x - left, y - top, TILE, TILE].map((n) => n * scale));
      await new Promise((resolve) => setTimeout(resolve));
    }
  }
  return `${width}×${height} to ${after.width}×${after.height}`;
}

function open(file) {
  if (!file) return;
  status.textContent = "Working…";
  queue = queue
    .then(() => show(file))
    .catch((error) => error.message)
    .then((outcome) => { status.textContent = `${file.name}: ${outcome}`; });
}

document.querySelector("input").addEventListener("change", (event) => open(event.target.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});
