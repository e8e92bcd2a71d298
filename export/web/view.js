// One view of both pictures, whole or at full size, divided by a slider.

const [view, scroller, stage, before, after, split, zoom] =
  ["view", "scroller", "stage", "before", "after", "split", "zoom"].map((id) => document.getElementById(id));
let isComplete = false;

function divide() {
  const edge = scroller.scrollLeft + view.clientWidth * split.value / 100;
  view.style.setProperty("--split", `${split.value}%`);
  after.style.clipPath = `inset(0 0 0 ${edge}px)`;
  // Until the result is whole, the original shows through its gaps.
  before.style.clipPath = isComplete ? `inset(0 ${stage.clientWidth - edge}px 0 0)` : "";
}

function layOut() {
  const room = getComputedStyle(scroller).maxHeight, aspect = after.width / after.height;
  const whole = Math.floor(Math.min(document.querySelector("header").clientWidth, parseFloat(room) * aspect));
  const isZoomed = view.classList.contains("zoomed");
  const width = isZoomed ? Math.max(after.width, 2 * whole) : whole;
  Object.assign(stage.style, { width: `${width}px`, height: `${Math.floor(width / aspect)}px` });
  zoom.textContent = isZoomed ? "Show whole" : "Zoom in";
  divide();
}

export function showView(complete) {
  isComplete = complete;
  view.hidden = false;
  layOut();
}

export function hideView() {
  view.hidden = true;
  view.classList.remove("zoomed");
}

zoom.addEventListener("click", () => {
  view.classList.toggle("zoomed");
  layOut();
  scroller.scrollTo((stage.clientWidth - scroller.clientWidth) / 2, (stage.clientHeight - scroller.clientHeight) / 2);
});
// A finger scrolls by itself.
stage.addEventListener("pointermove", ({ pointerType, buttons, movementX, movementY }) => {
  if (pointerType === "mouse" && buttons) scroller.scrollBy(-movementX, -movementY);
});
split.addEventListener("input", divide);
scroller.addEventListener("scroll", divide);
addEventListener("resize", () => view.hidden || layOut());
