// The clock: play, pause, the time slider, and the stage that they drive.

class Player {
  /** `onFrame` paints whatever else follows the clock. */
  constructor(onFrame = () => {}) {
    Object.assign(this, { onFrame, stages: {}, frame: 0, isPlaying: false });
    byId("play").onclick = () => (this.isPlaying ? this.pause() : this.play());
    byId("time").oninput = (event) => {
      this.pause();
      this.seek(Number(event.target.value));
    };
    new ResizeObserver(() => this.drawing && this.seek(this.frame)).observe(byId("stage"));
  }

  get last() {
    return this.drawing.t.data.length - 1;
  }

  /** The stage for a drawing, which is made on first use. */
  ready(drawing) {
    const Stage = drawing.camera ? SpaceStage : drawing.tiles ? FlatTiles : FlatStage;
    try {
      return this.stages[Stage.name] ??= new Stage(byId("stage"));
    } catch (error) {
      throw new Error(`A scene in space needs WebGL, which this browser did not give: ${error.message}`);
    }
  }

  /** It plays from the start, unless the same scene was paused on its way. */
  load(drawing, isNewScene = true) {
    const isHeld = !isNewScene && !this.isPlaying && this.frame < this.last;
    const time = isHeld ? this.drawing.t.data[this.frame] : 0;
    Object.assign(this, { drawing, time, stage: this.ready(drawing) });
    for (const stage of Object.values(this.stages)) stage.hide(stage !== this.stage);
    this.stage.load(drawing, isNewScene);
    byId("time").max = this.last;
    byId("legend").replaceChildren(
      ...drawing.legend.map(([name, colour]) => element("span", {}, swatch(colour), name)),
    );
    for (const option of byId("speed").options) option.text = `${shown(option.value * drawing.playback, 2)}×`;
    this.seek(this.frameAt(time));
    if (!isHeld) this.play();
  }

  frameAt(time) {
    return Math.max(this.drawing.t.data.findLastIndex((t) => t <= time), 0);
  }

  seek(frame) {
    const t = this.drawing.t.data, end = t[this.last];
    const decimals = Math.min(Math.max(3 - Math.floor(Math.log10(end || 1)), 0), 12);
    this.frame = byId("time").value = frame;
    byId("clock").value = `${t[frame].toFixed(decimals)} s`;
    this.stage.paint(frame);
    this.onFrame(frame);
  }

  play() {
    if (this.frame === this.last) this.seek(0);
    this.pause();
    this.time = this.drawing.t.data[this.frame];
    this.mark(true);
    let before;
    const tick = (now) => {
      // A hidden tab gets no ticks, and must not jump when it is shown again.
      const seconds = Math.min((now - (before ?? now)) / 1000, 0.25);
      before = now;
      this.time += seconds * this.drawing.playback * byId("speed").value;
      const frame = this.frameAt(this.time);
      if (frame !== this.frame) this.seek(frame);
      if (frame === this.last) this.pause();
      else this.request = requestAnimationFrame(tick);
    };
    this.request = requestAnimationFrame(tick);
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.mark(false);
  }

  mark(isPlaying) {
    this.isPlaying = isPlaying;
    byId("play").textContent = isPlaying ? "Pause" : "Play";
  }
}
