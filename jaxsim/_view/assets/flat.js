// Paints a drawing in the plane on a canvas.

const ZOOMS = [1 / 8, 1000]; // The ground is drawn only so far.
const FARTHEST = 5; // Times the frame's size, that it can be moved by.

class FlatStage {
  /** A diagram has no ruler and one size of text, and stays where it is. */
  constructor(holder, isDiagram = false) {
    this.canvas = element("canvas");
    this.isDiagram = isDiagram;
    holder.append(this.canvas);
    if (!isDiagram) holder.append((this.buttons = this.listen()));
  }

  /** A frame that the user has moved stays where it is, unless this is a new scene. */
  load(drawing, isNewScene) {
    this.drawing = drawing;
    if (isNewScene) this.moved = null;
  }

  hide(isHidden) {
    this.canvas.hidden = isHidden;
    if (this.buttons) this.buttons.hidden = isHidden;
  }

  /** Lets the user zoom and pan, and returns the buttons that do so too. */
  listen() {
    const { canvas } = this, middle = () => [canvas.clientWidth / 2, canvas.clientHeight / 2];
    const fit = () => {
      this.moved = null;
      this.paint(this.frame);
    };
    let held = null; // Where the pointer last was, while it drags.
    canvas.classList.add("movable");
    canvas.ondblclick = fit;
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.move(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 500)), [event.offsetX, event.offsetY]);
    };
    canvas.onpointerdown = (event) => {
      if (event.button || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      held = [event.offsetX, event.offsetY];
    };
    canvas.onpointermove = (event) => held && event.isPrimary && this.move(1, held, (held = [event.offsetX, event.offsetY]));
    canvas.onlostpointercapture = () => (held = null);
    const button = (text, title, onclick) => element("button", { type: "button", title, onclick }, text);
    return element("div", { className: "zoom" },
      button("+", "Zoom in, as scrolling does", () => this.move(1.5, middle())),
      button("−", "Zoom out", () => this.move(1 / 1.5, middle())),
      button("Fit", "Frame the whole run again", fit));
  }

  /** Zooms by a factor, and takes what lies at one point of the canvas to another. */
  move(factor, from, to = from) {
    if (!this.mapping) return;
    const { scale, origin, centre } = this.mapping, [left, bottom, right, top] = this.drawing.bounds.data;
    const within = (x, low, high) => Math.min(Math.max(x, low), high);
    const bounds = this.moved ?? [left, bottom, right, top], size = Math.max(right - left, top - bottom);
    const zoom = (right - left) / (bounds[2] - bounds[0]);
    factor = within(zoom * factor, ...ZOOMS) / zoom;
    const spans = [0, 1].map((axis) => {
      const pixels = from[axis] - origin[axis] + (centre[axis] - to[axis]) / factor;
      const home = axis ? (bottom + top) / 2 : (left + right) / 2;
      const middle = within((axis ? -pixels : pixels) / scale, home - FARTHEST * size, home + FARTHEST * size);
      const half = (bounds[axis + 2] - bounds[axis]) / 2 / factor;
      return [middle - half, middle + half];
    });
    this.moved = [spans[0][0], spans[1][0], spans[0][1], spans[1][1]];
    this.paint(this.frame);
  }

  paint(frame) {
    const { pen, width, height } = blank(this.canvas), drawing = this.drawing;
    const [left, bottom, right, top] = this.moved ?? drawing.bounds.data;
    this.frame = frame;
    const [inset, raise] = this.isDiagram ? [0, 0] : [36, 18]; // Room for the ruler's numbers.
    const scale = Math.min((width - inset) / (right - left), (height - raise) / (top - bottom));
    if (!(scale > 0)) return;
    // Most of any spare height goes to the sky, and not to the ground.
    const spare = (height - raise - scale * (top - bottom)) * (this.isDiagram ? 0 : 0.2);
    const onScreen = ([x, y]) => [
      (width + inset) / 2 + scale * (x - (left + right) / 2),
      (height - raise) / 2 + spare - scale * (y - (bottom + top) / 2),
    ];
    this.mapping = { scale, origin: onScreen([0, 0]), centre: onScreen([(left + right) / 2, (bottom + top) / 2]) };
    if (!this.isDiagram) this.rule(pen, width, height, scale, this.mapping.origin, inset, raise);
    const outline = (part) => {
      const points = posed(drawing, part.body, row(part.points, frame), frame).map(onScreen);
      if (!points.every(isFinitePoint)) return;
      trace(pen, points);
      if (part.fill) {
        pen.closePath();
        Object.assign(pen, { fillStyle: part.fill, globalAlpha: part.opacity }).fill();
      }
      Object.assign(pen, { strokeStyle: part.stroke, lineWidth: part.width, globalAlpha: 1 }).stroke();
    };
    drawing.outlines.filter((part) => part.layer < LAYER.trails).forEach(outline);
    for (const trail of drawing.trails) {
      trace(pen, trailPoints(drawing, trail, frame).map(onScreen));
      Object.assign(pen, { strokeStyle: `${trail.colour}8c`, lineWidth: 1.5 }).stroke();
    }
    drawing.outlines.filter((part) => part.layer >= LAYER.trails).forEach(outline);
    writeLabels(pen, drawing, frame, onScreen, this.isDiagram ? 11 : labelSize(width, height));
  }

  /** Draws a grid and its numbers, and confines what follows to the grid. */
  rule(pen, width, height, scale, [x0, y0], inset, raise) {
    const floor = height - raise;
    const line = (...ends) => {
      trace(pen, ends);
      Object.assign(pen, { strokeStyle: FAINT, lineWidth: 1 }).stroke();
    };
    const ys = ticks((y0 - floor) / scale, y0 / scale, floor / 55);
    pen.font = `10px ${FONT}`;
    inset = Math.max(inset, ...ys.map((y) => pen.measureText(shown(y, 8)).width + 5));
    const xs = ticks((inset - x0) / scale, (width - x0) / scale, (width - inset) / Math.max(55, inset + 10));
    for (const x of xs) {
      const at = x0 + scale * x;
      line([at, 0], [at, floor]);
      if (at < width - 58) write(pen, shown(x, 8), [at, floor + 3], [0, -1], MUTED, 10);
    }
    for (const y of ys) {
      const at = y0 - scale * y;
      line([inset, at], [width, at]);
      if (at > 24) write(pen, shown(y, 8), [inset - 3, at], [-1, 0], MUTED, 10);
    }
    write(pen, "x (m)", [width - 3, floor + 3], [-1, -1], INK, 10);
    write(pen, "y (m)", [inset - 3, 3], [-1, -1], INK, 10);
    pen.beginPath();
    pen.rect(inset, 0, width - inset, floor);
    pen.clip();
  }
}
