// Paints a drawing in the plane on a canvas.

class FlatStage {
  /** A diagram has no ruler, and one size of text. */
  constructor(holder, isDiagram = false) {
    this.canvas = element("canvas");
    this.isDiagram = isDiagram;
    holder.append(this.canvas);
  }

  load(drawing) {
    this.drawing = drawing;
  }

  hide(isHidden) {
    this.canvas.hidden = isHidden;
  }

  paint(frame) {
    const { pen, width, height } = blank(this.canvas), drawing = this.drawing;
    const [left, bottom, right, top] = drawing.bounds.data;
    const [inset, raise] = this.isDiagram ? [0, 0] : [36, 18]; // Room for the ruler's numbers.
    const scale = Math.min((width - inset) / (right - left), (height - raise) / (top - bottom));
    if (!(scale > 0)) return;
    // Most of any spare height goes to the sky, and not to the ground.
    const spare = (height - raise - scale * (top - bottom)) * (this.isDiagram ? 0 : 0.2);
    const onScreen = ([x, y]) => [
      (width + inset) / 2 + scale * (x - (left + right) / 2),
      (height - raise) / 2 + spare - scale * (y - (bottom + top) / 2),
    ];
    if (!this.isDiagram) this.rule(pen, width, height, scale, onScreen([0, 0]), inset, raise);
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
    const xs = ticks((inset - x0) / scale, (width - x0) / scale, (width - inset) / 55);
    const ys = ticks((y0 - floor) / scale, y0 / scale, floor / 55);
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
