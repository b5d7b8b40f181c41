// Drawing with WebGL 2. A renderer lasts as long as its context.

const NEAREST = 1 / 200;  // of the target's distance: what is nearer is not drawn
const POINT_SIZE = 2;  // CSS pixels
const PICK_RADIUS = 8;  // CSS pixels around a tap in which something is looked for
const [COLORED, TEXTURED, PLAIN, DEPTH] = [0, 1, 2, 3];

const VERTEX_SHADER = `#version 300 es
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec3 color;
  layout(location = 2) in vec2 uv;
  uniform mat3 axes;
  uniform vec3 eye, lens;  // the focal length along x and y, and the nearest depth
  uniform float pointSize;
  out vec3 shade, seen;
  out vec2 place;
  void main() {
    seen = (position - eye) * axes;
    gl_Position = vec4(seen.xy * lens.xy, -seen.z - 2.0 * lens.z, -seen.z);
    gl_PointSize = pointSize;
    shade = color;
    place = vec2(uv.x, 1.0 - uv.y);
  }`;

const FRAGMENT_SHADER = `#version 300 es
  precision highp float;
  precision highp int;
  uniform sampler2D photo;
  uniform int style;
  in vec3 shade, seen;
  in vec2 place;
  out vec4 pixel;
  void main() {
    vec3 normal = normalize(cross(dFdx(seen), dFdy(seen))), color = shade;
    if (style == ${TEXTURED}) color = texture(photo, place).rgb;
    if (style == ${PLAIN}) color = vec3(0.2 + 0.7 * abs(dot(normal, normalize(vec3(-0.4, 0.5, 1.0)))));
    pixel = vec4(gl_FrontFacing ? color : 0.6 * color, 1.0);
    // Every device can read bytes back, so a depth is written as the four of its float.
    if (style == ${DEPTH}) pixel = vec4((uvec4(floatBitsToUint(-seen.z)) >> uvec4(0, 8, 16, 24)) & 255u) / 255.0;
  }`;

function decode(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  return bytes;
}

class Renderer {
  constructor(gl) {
    this.gl = gl;
    this.parts = [];
    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    gl.disable(gl.DITHER);
  }

  async add({ layer, mode, count, positions, colors, uv, faces, indexType, photo }) {
    const gl = this.gl, texture = photo ? await this.loadTexture(photo) : null, arrays = gl.createVertexArray();
    const upload = (target, base64) => {
      gl.bindBuffer(target, gl.createBuffer());
      gl.bufferData(target, decode(base64), gl.STATIC_DRAW);
    };
    gl.bindVertexArray(arrays);
    const attributes = [[positions, 3, gl.FLOAT], [colors, 3, gl.UNSIGNED_BYTE], [uv, 2, gl.UNSIGNED_SHORT]];
    attributes.forEach(([data, size, type], slot) => {
      if (!data) return;
      upload(gl.ARRAY_BUFFER, data);
      gl.enableVertexAttribArray(slot);
      gl.vertexAttribPointer(slot, size, type, true, 0, 0);
    });
    if (faces) upload(gl.ELEMENT_ARRAY_BUFFER, faces);
    this.parts.push({ layer, mode: gl[mode], count, indexType: gl[indexType], arrays, texture });
  }

  async loadTexture(base64) {
    const gl = this.gl, image = await createImageBitmap(new Blob([decode(base64)])), texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image);
    image.close();
    for (const wrap of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, wrap, gl.CLAMP_TO_EDGE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    gl.generateMipmap(gl.TEXTURE_2D);
    const sharper = gl.getExtension("EXT_texture_filter_anisotropic");  // for floors seen at a grazing angle
    if (sharper) gl.texParameterf(gl.TEXTURE_2D, sharper.TEXTURE_MAX_ANISOTROPY_EXT, 4);
    return texture;
  }

  // `shown` tells for a layer's name whether to draw it.
  draw(orbit, shown) {
    const gl = this.gl, [width, height] = orbit.size.map(side => Math.round(side * devicePixelRatio));
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.uniform1f(this.uniform("pointSize"), POINT_SIZE * devicePixelRatio);
    this.paint(orbit, shown, part => (!part.texture ? COLORED : shown("texture") ? TEXTURED : PLAIN));
  }

  // The point of the model that is shown nearest to a place, or null.
  pick(orbit, shown, place) {
    const gl = this.gl, side = 2 * PICK_RADIUS + 1, frame = gl.createFramebuffer();
    const [left, top] = place.map(value => Math.floor(value) - PICK_RADIUS), [width, height] = orbit.size;
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    const buffers = [[gl.RGBA8, gl.COLOR_ATTACHMENT0], [gl.DEPTH_COMPONENT24, gl.DEPTH_ATTACHMENT]].map(([format, use]) => {
      const buffer = gl.createRenderbuffer();
      gl.bindRenderbuffer(gl.RENDERBUFFER, buffer);
      gl.renderbufferStorage(gl.RENDERBUFFER, format, side, side);
      gl.framebufferRenderbuffer(gl.FRAMEBUFFER, use, gl.RENDERBUFFER, buffer);
      return buffer;
    });
    gl.viewport(-left, top + side - height, width, height);
    this.paint(orbit, layer => layer !== "cameras" && shown(layer), () => DEPTH);
    const depths = new Float32Array(side * side);
    gl.readPixels(0, 0, side, side, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(depths.buffer));
    gl.deleteFramebuffer(frame);
    buffers.forEach(buffer => gl.deleteRenderbuffer(buffer));

    const hits = [...depths].map((depth, index) => {
      const at = [left + index % side + 0.5, top + side - Math.floor(index / side) - 0.5];
      return { at, depth, miss: Math.hypot(...plus(at, place, -1)) };
    });
    const [nearest] = hits.filter(hit => hit.depth > 0).sort((a, b) => a.miss - b.miss);
    return nearest ? orbit.unproject(nearest.at, nearest.depth) : null;
  }

  paint(orbit, shown, styleOf) {
    const gl = this.gl, parts = this.parts.filter(part => shown(part.layer));
    gl.uniformMatrix3fv(this.uniform("axes"), false, orbit.axes.flat());
    gl.uniform3fv(this.uniform("eye"), orbit.eye);
    gl.uniform3f(this.uniform("lens"), ...orbit.size.map(side => 2 * orbit.focal / side), NEAREST * orbit.distance);
    gl.clear(gl.COLOR_BUFFER_BIT);
    // The backs of walls come first and hide nothing, so that a room can be looked into from outside.
    for (const [culled, drawn] of [[gl.FRONT, parts.filter(part => part.texture)], [gl.BACK, parts]]) {
      gl.clear(gl.DEPTH_BUFFER_BIT);
      gl.cullFace(culled);
      for (const part of drawn) {
        gl.bindVertexArray(part.arrays);
        gl.bindTexture(gl.TEXTURE_2D, part.texture);
        gl.uniform1i(this.uniform("style"), styleOf(part));
        if (part.texture) gl.drawElements(part.mode, part.count, part.indexType, 0);
        else gl.drawArrays(part.mode, 0, part.count);
      }
    }
  }

  uniform(name) {
    return this.gl.getUniformLocation(this.program, name);
  }
}
