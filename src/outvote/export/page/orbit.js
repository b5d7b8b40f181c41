// The eye circles a target, with y up. Places on the screen are in CSS pixels from the canvas's top left corner.

const FOCAL_LENGTH = 2.2;  // in half the canvas's shorter side: a field of view of about 49°
const MARGIN = 1.12;  // the view over what it must show, so that nothing touches its edge
const RADIANS_PER_PIXEL = 1 / 200;
const MOST_ZOOM = 1e4;  // from the first distance, either way; float32 resolves no more

const plus = (a, b, times) => a.map((value, k) => value + times * b[k]);
const dot = (a, b) => a.reduce((sum, value, k) => sum + value * b[k], 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Orbit {
  constructor(canvas) {
    this.canvas = canvas;
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  // The unit vectors to the right, up and back.
  get axes() {
    const [sy, cy, sp, cp] = [Math.sin(this.yaw), Math.cos(this.yaw), Math.sin(this.pitch), Math.cos(this.pitch)];
    return [[cy, 0, -sy], [-sy * sp, cp, -cy * sp], [sy * cp, sp, cy * cp]];
  }

  get eye() {
    return plus(this.target, this.axes[2], this.distance);
  }

  // In pixels: the longest focal length that shows the whole field of view.
  get focal() {
    return Math.min(...this.size.map((side, k) => side / 2 / this.tangents[k]));
  }

  // Stand as near as possible while all of `outline` is in view.
  showAll({ yaw, pitch, outline }) {
    Object.assign(this, { yaw, pitch, tangents: [1 / FOCAL_LENGTH, 1 / FOCAL_LENGTH] });
    const axes = this.axes, points = outline.map(point => axes.map(axis => dot(axis, point)));
    const most = measure => points.reduce((best, point) => Math.max(best, measure(point)), -Infinity);
    const [across, down] = this.size.map((side, k) => {
      const slope = side / 2 / this.focal / MARGIN;
      const high = most(point => slope * point[2] + point[k]), low = most(point => slope * point[2] - point[k]);
      return { middle: (high - low) / 2, back: (high + low) / 2 / slope };
    });
    const depth = (most(point => point[2]) - most(point => -point[2])) / 2;
    this.target = [across.middle, down.middle, depth].reduce((sum, value, k) => plus(sum, axes[k], value), [0, 0, 0]);
    this.distance = this.firstDistance = Math.max(across.back, down.back) - depth;
  }

  // Stand where a camera stood, with its frame in view.
  lookThrough({ outline, yaw, pitch, depth, tangents }) {
    Object.assign(this, { yaw, pitch, distance: depth, tangents: tangents.map(tangent => tangent * MARGIN) });
    this.target = plus(outline[0], this.axes[2], -depth);
  }

  centreOn(point) {
    this.distance = Math.hypot(...plus(point, this.eye, -1));
    this.target = point;
  }

  turn(x, y) {
    this.yaw -= x * RADIANS_PER_PIXEL;
    this.pitch = clamp(this.pitch + y * RADIANS_PER_PIXEL, -Math.PI / 2, Math.PI / 2);
  }

  pan(x, y) {
    const [right, up] = this.axes, step = this.distance / this.focal;
    this.target = plus(plus(this.target, right, -step * x), up, step * y);
  }

  // What lies beside the target at the place (x, y) stays there.
  zoom(factor, [x, y]) {
    const [width, height] = this.size;
    this.pan(width / 2 - x, height / 2 - y);
    this.distance = clamp(this.distance / factor, this.firstDistance / MOST_ZOOM, this.firstDistance * MOST_ZOOM);
    this.pan(x - width / 2, y - height / 2);
  }

  // The place of a point, or null if it is behind the eye.
  project(point) {
    const offset = plus(point, this.eye, -1), [x, y, z] = this.axes.map(axis => dot(axis, offset));
    const [width, height] = this.size;
    return z < 0 ? [width / 2 - this.focal * x / z, height / 2 + this.focal * y / z] : null;
  }

  unproject([x, y], depth) {
    const [right, up, back] = this.axes, [width, height] = this.size, step = depth / this.focal;
    return plus(plus(plus(this.eye, back, -depth), right, step * (x - width / 2)), up, step * (height / 2 - y));
  }
}
