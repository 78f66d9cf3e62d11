// Lays out a grid of runs, and paints one in the plane.

const CAPTION = 15; // Pixels above each tile, for its name.

/** The place of each of `count` tiles, such that pictures of this `aspect` are largest. */
function tiling(count, width, height, aspect) {
  const size = (columns) => Math.min(width / columns / aspect, height / Math.ceil(count / columns) - CAPTION);
  let columns = 1;
  for (let more = 2; more <= count; more++) if (size(more) > size(columns)) columns = more;
  const across = Math.floor(width / columns), down = Math.floor(height / Math.ceil(count / columns));
  return Array.from({ length: count }, (_, i) => ({
    left: (i % columns) * across + 1,
    top: Math.floor(i / columns) * down + CAPTION,
    width: Math.max(across - 2, 1),
    height: Math.max(down - CAPTION, 1),
  }));
}

/** The names over the tiles, which are `places` of the element `holder`. */
class Captions {
  constructor(holder, names) {
    this.parts = names.map((name) => element("span", { className: "caption", title: name }, name));
    holder.append(...this.parts);
  }

  lay(places) {
    this.parts.forEach((part, i) => pin(part, { ...places[i], top: places[i].top - CAPTION, height: CAPTION }));
  }
}

function pin(part, { left, top, width, height }) {
  for (const [side, pixels] of Object.entries({ left, top, width, height })) part.style[side] = `${pixels}px`;
}

/** Only a saved page has a grid, so it is loaded once. */
class FlatTiles {
  constructor(holder) {
    this.holder = holder;
  }

  load({ tiles, names }) {
    this.cells = tiles.map(() => element("div", { className: "tile" }));
    this.holder.append(...this.cells);
    this.stages = this.cells.map((cell) => new FlatStage(cell, true));
    this.stages.forEach((stage, i) => stage.load(tiles[i], true));
    this.captions = new Captions(this.holder, names);
    const [left, bottom, right, top] = tiles[0].bounds.data;
    this.aspect = (right - left) / (top - bottom);
  }

  hide(isHidden) {
    for (const cell of this.cells ?? []) cell.hidden = isHidden;
  }

  paint(frame) {
    const places = tiling(this.cells.length, this.holder.clientWidth, this.holder.clientHeight, this.aspect);
    this.captions.lay(places);
    this.cells.forEach((cell, i) => pin(cell, places[i]));
    for (const stage of this.stages) stage.paint(frame);
  }
}
