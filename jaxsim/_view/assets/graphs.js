// A graph against time, with a cursor and the values under it.

class Chart {
  constructor(graph, t) {
    Object.assign(this, { graph, t, lines: element("canvas"), cursor: element("canvas") });
    this.values = graph.series.map(() => element("output", { ariaLive: "off" }));
    const keys = graph.series.map(({ name, colour }, i) =>
      element("span", {}, swatch(colour), `${name} `, this.values[i]));
    this.card = element("div", { className: "card" },
      element("h2", {}, `${graph.title} (${graph.unit})`),
      element("div", { className: "plot" }, this.lines, this.cursor),
      element("div", { className: "keys" }, ...keys));
  }

  paintLines() {
    const { pen, width, height } = blank(this.lines), { t, graph } = this;
    const [low, high] = graph.limits, end = t.at(-1) || 1;
    const floor = height - 16, levels = ticks(low, high, floor / 22);
    pen.font = `10px ${FONT}`;
    const inset = 6 + Math.max(0, ...levels.map((y) => pen.measureText(shown(y, 8)).width));
    const across = (time) => inset + ((width - inset - 4) * time) / end;
    // Far beyond the edge a canvas loses precision, and an impact may lie there.
    const down = (y) => floor - (floor - 7) * Math.min(Math.max((y - low) / (high - low), -9), 9);
    Object.assign(this, { across, down, floor, size: `${width} ${height}` });
    for (const y of levels) {
      trace(pen, [[inset, down(y)], [width - 4, down(y)]]);
      Object.assign(pen, { strokeStyle: y ? FAINT : "#cbd5e1", lineWidth: 1 }).stroke();
      write(pen, shown(y, 8), [inset - 4, down(y)], [-1, 0], MUTED, 10);
    }
    for (const time of ticks(0, end, width / 55).filter((time) => across(time) < width - 42)) {
      write(pen, shown(time, 8), [across(time), floor + 3], [0, -1], MUTED, 10);
    }
    write(pen, "t (s)", [width - 2, floor + 3], [-1, -1], INK, 10);
    pen.beginPath();
    pen.rect(inset, 0, width, floor);
    pen.clip();
    for (const { colour, values, is_dashed } of graph.series.toSorted((a, b) => a.is_dashed - b.is_dashed)) {
      trace(pen, Array.from(t, (time, i) => [across(time), down(values.data[i])]));
      pen.setLineDash(is_dashed ? [4, 5] : []);
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.6 }).stroke();
    }
  }

  paint(frame) {
    const { pen, width, height } = blank(this.cursor);
    if (this.size !== `${width} ${height}`) this.paintLines();
    const x = this.across(this.t[frame]), scale = Math.max(...this.graph.limits.map(Math.abs));
    trace(pen, [[x, 2], [x, this.floor]]);
    Object.assign(pen, { strokeStyle: "#94a3b8", lineWidth: 1 }).stroke();
    this.graph.series.forEach(({ colour, values }, i) => {
      this.values[i].value = shown(values.data[frame], 4, 1e-6 * scale);
      pen.beginPath();
      pen.arc(x, this.down(values.data[frame]), 3, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colour }).fill();
    });
  }
}
