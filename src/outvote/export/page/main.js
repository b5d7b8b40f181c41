// The page: its report, its controls, and what they do to the picture. Names go in as text, never as markup.

const CAMERA_REACH = 12;  // pixels from a camera's lines within which a tap is on it

const element = id => document.getElementById(id);
const create = (tag, text) => Object.assign(document.createElement(tag), { textContent: text, title: text });
const model = JSON.parse(element("model").textContent);
const canvas = document.querySelector("canvas"), orbit = new Orbit(canvas);
const shown = layer => element(layer).checked;  // the boxes are the only record, so the picture cannot disagree

let renderer = null, frameRequest = 0;
let untouched = true;  // the opening view follows the window's size until the user moves it
let marked = null;  // a view
let ends = null;  // while measuring, the points picked so far

function redraw() {
  frameRequest ||= requestAnimationFrame(() => {
    frameRequest = 0;
    if (untouched) orbit.showAll(model.overview);
    renderer?.draw(orbit, shown);
    trace("marked", marked && shown("cameras") ? linesOf(marked) : []);
    trace("ruler", ends?.length === 2 ? [ends] : []);
    trace("ends", (ends ?? []).map(point => [point, point]));
  });
}

const linesOf = view => model.cameraEdges.map(edge => edge.map(corner => view.outline[corner]));
const onScreen = lines => lines.map(line => line.map(point => orbit.project(point))).filter(([a, b]) => a && b);

// Marks are drawn over the picture, where nothing hides them and lines can be thick.
function trace(id, lines) {
  element(id).setAttribute("d", renderer ? onScreen(lines).map(([a, b]) => `M${a}L${b}`).join("") : "");
}

function moving(move) {
  return (...values) => {
    untouched = false;
    move(...values);
    redraw();
  };
}

function reset() {
  untouched = true;
  orbit.showAll(model.overview);
  redraw();
}

function mark(view) {
  marked = view;
  for (const each of model.views) each.row.setAttribute("aria-current", each === view);
  view?.row.scrollIntoView({ block: "nearest" });
  redraw();
}

function distanceToLine(place, [a, b]) {
  const along = plus(b, a, -1), offset = plus(place, a, -1);
  return Math.hypot(...plus(offset, along, -clamp(dot(offset, along) / dot(along, along) || 0, 0, 1)));
}

function cameraAt(place) {
  const misses = model.views.map(view => Math.min(...onScreen(linesOf(view)).map(line => distanceToLine(place, line))));
  const least = Math.min(...misses);
  return shown("cameras") && least < CAMERA_REACH ? model.views[misses.indexOf(least)] : null;
}

function measure(points) {
  const metres = new Intl.NumberFormat("en", { style: "unit", unit: "meter", maximumSignificantDigits: 4 });
  ends = points;
  element("measure").setAttribute("aria-pressed", !!ends);
  if (ends?.length === 2) element("distance").value = metres.format(Math.hypot(...plus(...ends, -1)));
  else element("distance").value = ends ? `Pick the ${ends.length ? "second" : "first"} point` : "";
  redraw();
}

function tap(place) {
  if (!ends) return mark(cameraAt(place));
  const point = renderer?.pick(orbit, shown, place);
  if (point) measure(ends.length === 1 ? [...ends, point] : [point]);
}

function doubleTap(place) {
  const point = !ends && renderer?.pick(orbit, shown, place);
  if (point) moving(() => orbit.centreOn(point))();
}

function fillReport() {
  element("reason").textContent = model.reason;
  for (const cells of model.summary) element("summary").insertRow().append(...cells.map(text => create("td", text)));
  for (const [name, reason] of model.leftOut) element("left-out").append(create("dt", name), create("dd", reason));
  element("missing").hidden = !model.leftOut.length;
  for (const view of model.views) {
    view.row = element("views").insertRow();
    view.row.insertCell().append(create("button", view.name));
    view.row.append(...view.figures.map(text => create("td", text)));
    view.row.onclick = moving(() => {
      orbit.lookThrough(view);
      mark(view);
    });
  }
  for (const box of element("layers").querySelectorAll("input")) {
    box.checked = model.layers[box.id];
    box.parentElement.hidden = !(box.id in model.layers);
  }
}

function explain(problem) {
  element("problem").textContent = problem;
  element("tools").hidden = !!problem;
}

async function startDrawing() {
  const gl = canvas.getContext("webgl2");
  if (!gl) return explain("The model cannot be drawn: WebGL 2 is missing or turned off in this browser.");
  explain("Loading the model…");
  const loading = new Renderer(gl);
  for (const part of model.parts) await loading.add(part);
  if (gl.isContextLost()) return;
  renderer = loading;
  explain("");
  redraw();
}

canvas.addEventListener("webglcontextlost", event => {
  event.preventDefault();  // asks the browser to restore it
  renderer = null;
  explain("The browser has stopped the graphics, perhaps for lack of memory. If they don't return, reload the page.");
  redraw();
});
canvas.addEventListener("webglcontextrestored", startDrawing);
listen(canvas, {
  turn: moving((x, y) => orbit.turn(x, y)),
  pan: moving((x, y) => orbit.pan(x, y)),
  zoom: moving((factor, place) => orbit.zoom(factor, place)),
  tap,
  doubleTap,
  reset,
});
element("reset").onclick = reset;
element("measure").onclick = () => measure(ends ? null : []);
element("measure").hidden = !model.inMetres;
element("layers").onchange = window.onpageshow = redraw;
new ResizeObserver(redraw).observe(canvas);
fillReport();
reset();
startDrawing();
