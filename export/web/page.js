// The controls and the messages.

import { enlarge, Problem } from "./enlarge.js";
import { likelyStrength } from "./strength.js";
import { hideView, showView } from "./view.js";

const MOST_SIDE = 16384;
const find = (selector) => document.querySelector(selector);
const [status, alert, progress, before, after] = ["[role=status]", "[role=alert]", "progress", "#before", "#after"].map(find);
const { family, scale, strength } = find("#settings").elements;
// The chosen file, the one that `before` shows, and the means to stop the run in progress.
let file, shown, run, isStrengthChosen = false;

function report(state, message) {
  status.textContent = state === "failed" ? "" : message;
  alert.textContent = state === "failed" ? message : "";
  find("#cancel").hidden = progress.hidden = state !== "working";
  find("#retry").hidden = !["failed", "cancelled"].includes(state);
  find("#save").hidden = state !== "done";
}

function showSettings() {
  const isText = family.value === "symsr_text";
  scale.options[0].disabled = isText;
  if (isText && scale.value === "1") scale.value = "2";
  find("#text-caution").hidden = !isText;
  find("#strength-text").textContent = strength.value === "0" ? "0 (keeps the grain)" : strength.value;
}

async function decoded(chosen) {
  try {
    return await createImageBitmap(chosen, { premultiplyAlpha: "none" });
  } catch {
    throw new Problem("This browser cannot open it as a picture. Choose a JPEG, PNG, WebP or AVIF file.");
  }
}

function sized(canvas, width, height) {
  // A canvas stores colour times opacity. In bytes, that would lose the colour of faint pixels before the model sees it.
  const colorType = canvas === before ? "float16" : "unorm8";
  const context = Object.assign(canvas, { width, height }).getContext("2d", { willReadFrequently: true, colorType });
  // A canvas that is too large for the device draws nothing, and does not say so.
  context?.fillRect(width - 1, height - 1, 1, 1);
  if (!context?.getImageData(width - 1, height - 1, 1, 1).data[3]) {
    throw new Problem("This device has too little memory for a result so large. Choose a smaller size.");
  }
  context.clearRect(width - 1, height - 1, 1, 1);
  return context;
}

function checkSize({ width, height }, factor) {
  const most = Math.floor(MOST_SIDE / Math.max(width, height)), limit = MOST_SIDE.toLocaleString("en");
  if (factor <= most) return;
  const advice = most > 1 ? `Choose ${most}× or less.` : "The keras-symsr command takes any size.";
  throw new Problem(`The result would be ${width * factor}×${height * factor}, and the limit is ${limit} pixels a side. ${advice}`);
}

function timeLeft(seconds) {
  return seconds > 90 ? `${Math.round(seconds / 60)} minutes` : `${Math.max(2, Math.round(seconds))} seconds`;
}

async function process(chosen, signal) {
  const picture = chosen === shown ? before : await decoded(chosen), { width, height } = picture;
  const likely = await likelyStrength(chosen);
  signal.throwIfAborted();
  if (!isStrengthChosen) strength.value = likely;
  showSettings();
  const settings = { family: family.value, scale: Number(scale.value), strength: Number(strength.value) };
  checkSize(picture, settings.scale);
  if (chosen !== shown) {
    shown = undefined;
    sized(before, width, height).drawImage(picture, 0, 0);
    picture.close();
    shown = chosen;
  }
  sized(after, width * settings.scale, height * settings.scale);
  showView(false);
  await enlarge(before, after, settings, signal, (share, seconds) => {
    progress.value = share;
    report("working", `${chosen.name}: ${Math.floor(100 * share)}% done, about ${timeLeft(seconds)} left.`);
  });
  showView(true);
  report("done", `${chosen.name}: ${width}×${height} to ${after.width}×${after.height}. Drag the handle to compare.`);
}

function start() {
  if (!file) return;
  run?.abort();
  const { signal } = (run = new AbortController()), chosen = file;
  progress.removeAttribute("value");
  report("working", `${chosen.name}: loading the model…`);
  process(chosen, signal).catch((error) => {
    if (signal.aborted) return;
    if (!(error instanceof Problem)) console.error(error);
    report("failed", `${chosen.name}: ${error instanceof Problem ? error.message : "Something went wrong. A smaller size may help."}`);
  });
}

function open(chosen) {
  if (!chosen) return;
  file = chosen;
  hideView();
  start();
}

function save() {
  const name = `${file.name.replace(/\.[^.]*$/, "")}_x${scale.value}.png`, saved = run;
  find("#save").disabled = true;
  after.toBlob((blob) => {
    find("#save").disabled = false;
    if (!blob) return saved === run && report("failed", `${name}: This device has too little memory to save it.`);
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}

find("#cancel").addEventListener("click", () => {
  run.abort();
  report("cancelled", `${file.name}: cancelled.`);
});
find("#retry").addEventListener("click", start);
find("#save").addEventListener("click", save);
strength.addEventListener("input", () => (isStrengthChosen = true));
find("#settings").addEventListener("input", showSettings);
find("#settings").addEventListener("change", start);
find("[type=file]").addEventListener("change", ({ target }) => {
  open(target.files[0]);
  // So that choosing the same file again is a change.
  target.value = "";
});
addEventListener("paste", (event) => open(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});
showSettings();
