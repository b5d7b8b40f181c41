// Fingers, the mouse and the keyboard, as calls of `turn`, `pan`, `zoom`, `tap`, `doubleTap` and `reset`.

const TAP_SLACK = 6;  // pixels that a finger may slip during a tap
const ZOOM_PER_PIXEL = 0.001;  // of scrolling, as a logarithm: a notch of a wheel, about 100 pixels, zooms by a tenth
const PINCH_GAIN = 10;  // a trackpad reports a pinch as scrolling with Ctrl, by 100 times the logarithm of its scale
const WHEEL_UNITS = [1, 33, 800];  // pixels in a pixel, a line and a page
const KEY_PIXELS = 24;  // of dragging that an arrow key stands for
const KEY_ZOOM = 1.2;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": KEY_ZOOM, "=": KEY_ZOOM, "-": 1 / KEY_ZOOM };

function listen(canvas, actions) {
  const pointers = new Map(), placeOf = event => [event.offsetX, event.offsetY];
  let tapStart = null;

  // The middle of the pointers that are down, and their mean distance from it.
  function grip() {
    const places = [...pointers.values()];
    const middle = places.reduce((sum, place) => plus(sum, place, 1 / places.length), [0, 0]);
    const spread = places.reduce((sum, place) => sum + Math.hypot(...plus(place, middle, -1)) / places.length, 0);
    return { middle, spread };
  }

  canvas.onpointerdown = event => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    tapStart = pointers.size === 1 && event.button === 0 ? placeOf(event) : null;
  };
  canvas.onpointermove = event => {
    if (!pointers.has(event.pointerId)) return;
    if (tapStart && Math.hypot(...plus(placeOf(event), tapStart, -1)) < TAP_SLACK) return;
    tapStart = null;
    const before = grip();
    pointers.set(event.pointerId, placeOf(event));
    const after = grip(), step = plus(after.middle, before.middle, -1);
    if (pointers.size === 1 && event.buttons === 1 && !event.shiftKey) actions.turn(...step);
    else actions.pan(...step);
    if (before.spread && after.spread) actions.zoom(after.spread / before.spread, after.middle);
  };
  canvas.onpointerup = canvas.onpointercancel = event => {
    pointers.delete(event.pointerId);
    if (tapStart && event.type === "pointerup") actions.tap(tapStart);
    tapStart = null;
  };
  canvas.ondblclick = event => actions.doubleTap(placeOf(event));
  canvas.oncontextmenu = event => event.preventDefault();
  canvas.onwheel = event => {
    event.preventDefault();
    const pixels = event.deltaY * WHEEL_UNITS[event.deltaMode] * (event.ctrlKey ? PINCH_GAIN : 1);
    actions.zoom(Math.exp(-ZOOM_PER_PIXEL * pixels), placeOf(event));
  };

  // Keys work without a click on the canvas first, but not while a control in the report has the focus.
  document.onkeydown = event => {
    if (event.target.closest("aside") || event.ctrlKey || event.metaKey || event.altKey) return;
    const middle = [canvas.clientWidth / 2, canvas.clientHeight / 2], arrow = ARROWS[event.key];
    if (arrow) actions[event.shiftKey ? "pan" : "turn"](...arrow.map(sign => sign * KEY_PIXELS));
    else if (event.key in ZOOM_KEYS) actions.zoom(ZOOM_KEYS[event.key], middle);
    else if (event.key === "Home") actions.reset();
    else if (event.key === "Enter" && event.target === canvas) actions.tap(middle);
    else return;
    event.preventDefault();
  };
}
