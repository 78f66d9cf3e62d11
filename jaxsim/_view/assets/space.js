// Paints a drawing in space, or a grid of them, with three.js and one camera that orbits.

const SWITCHES = ["shapes", "axes", "points", "forces"]; // As in `Aids` of drawing.py.
const MOST_SHADOWED = 16; // Tiles. Shadows double the work, and hardly show in smaller ones.
const FOOT = 16; // Pixels under the picture, for a line of text.

class SpaceStage {
  constructor(holder) {
    THREE.ColorManagement.enabled = true; // K3D turns it off, which washes colours out.
    this.renderer = new THREE.WebGLRenderer({ antialias: true, preserveDrawingBuffer: true });
    this.renderer.setPixelRatio(devicePixelRatio);
    this.renderer.setClearColor("#ffffff");
    this.renderer.shadowMap.enabled = true;
    Object.assign(this, { holder, text: element("canvas", { className: "over" }), props: new Props(), sets: [] });
    holder.append(this.renderer.domElement, this.text);
    for (const name of SWITCHES) byId(`show-${name}`).onchange = () => this.paint(this.frame);
    byId("follow").onchange = () => {
      this.aim();
      this.paint(this.frame);
    };
  }

  hide(isHidden) {
    this.renderer.domElement.hidden = this.text.hidden = byId("switches").hidden = isHidden;
  }

  /** A camera that the user has moved stays where it is, unless this is a new scene. */
  load(drawing, isNewScene) {
    for (const set of this.sets) set.dispose();
    const tiles = drawing.tiles ?? [drawing];
    const shadows = tiles.length > MOST_SHADOWED ? 0 : drawing.tiles ? 512 : 1024;
    Object.assign(this, { drawing, sets: tiles.map((tile) => new SpaceSet(tile, this.props, shadows)) });
    this.props.keepShapes(this.sets);
    this.captions = drawing.tiles && new Captions(this.holder, drawing.names);
    this.offer(tiles, isNewScene ? drawing.followed?.name : byId("follow").value);
    if (isNewScene || !this.isMoved) this.aim();
  }

  /** Only the switches that have something to show, and the bodies that can be followed. */
  offer(tiles, followed) {
    for (const name of SWITCHES) {
      const has = ({ aids }) => aids && (aids[name].rows?.data ?? aids[name]).length > 0;
      byId(`show-${name}`).parentElement.hidden = !tiles.some(has);
    }
    const names = this.drawing.subjects.map(({ name }) => name);
    byId("follow").replaceChildren(new Option("nothing", ""), ...names.map((name) => new Option(name, name)));
    byId("follow").value = names.includes(followed) ? followed : "";
    byId("follow").parentElement.hidden = !names.length;
    const [first, ...others] = this.drawing.omissions;
    byId("omissions").textContent = first ? `Not drawn: ${first}${others.length ? ` (and ${others.length} more)` : ""}` : "";
    byId("omissions").title = this.drawing.omissions.join("\n");
  }

  /** The camera orbits the origin, and each set is moved to have what it looks at there. */
  aim() {
    const { eye, target, up, fov } = this.drawing.camera;
    const back = new THREE.Vector3(...eye.data).sub(new THREE.Vector3(...target.data)), whole = back.length();
    const reach = this.drawing.subjects.find(({ name }) => name === byId("follow").value)?.distance ?? whole;
    this.camera = new THREE.PerspectiveCamera(fov, 1, reach / 50, Math.max(reach * 200, 4 * whole));
    this.camera.position.copy(back.setLength(reach));
    this.camera.up.set(...up.data).normalize();
    this.orbit?.dispose();
    // K3D's controls ask its plot for an upright axis. Given none, they keep the camera's.
    this.orbit = new THREE.OrbitControls(this.camera, this.renderer.domElement, { parameters: {} });
    Object.assign(this.orbit, { minDistance: reach / 20, maxDistance: reach * 20 });
    this.orbit.update();
    this.isMoved = false;
    this.orbit.addEventListener("change", () => {
      this.isMoved = true;
      this.paint(this.frame);
    });
  }

  paint(frame) {
    const { drawing, camera, renderer, sets } = this, { pen, width, height } = blank(this.text);
    if (!width || !height) return;
    this.frame = frame;
    if (this.size !== `${width} ${height}`) renderer.setSize(width, height, false);
    this.size = `${width} ${height}`;
    const switches = Object.fromEntries(SWITCHES.map((name) => [name, byId(`show-${name}`).checked]));
    const places = drawing.tiles ? tiling(sets.length, width, height - FOOT, 1.5) : [{ left: 0, top: 0, width, height }];
    this.captions?.lay(places);
    // The camera was placed for a picture half as wide again as it is high.
    const aspect = places[0].width / places[0].height;
    Object.assign(camera, { aspect, zoom: Math.min(1, aspect / 1.5) }).updateProjectionMatrix();
    renderer.setScissorTest(false);
    renderer.clear();
    renderer.setScissorTest(true);
    sets.forEach((set, i) => {
      const place = places[i], box = [place.left, height - place.top - place.height, place.width, place.height];
      set.pose(frame, switches);
      set.scene.position.copy(set.centre(byId("follow").value, frame).negate());
      renderer.setViewport(...box);
      renderer.setScissor(...box);
      renderer.render(set.scene, camera);
    });

    const onScreen = (point) => {
      const { x, y, z } = new THREE.Vector3(...point).add(sets[0].scene.position).project(camera);
      return z < 1 ? [((1 + x) * width) / 2, ((1 - y) * height) / 2] : [NaN, NaN];
    };
    writeLabels(pen, drawing, frame, onScreen, labelSize(width, height));
    const notes = [switches.forces && drawing.aids?.forces.rows.data.length ? drawing.aids.scale : drawing.scale, "Drag to orbit"];
    Object.assign(pen, { fillStyle: "#ffffff" }).fillRect(0, height - FOOT, width, FOOT);
    write(pen, `${notes.filter(Boolean).join(". ")}.`, [0, height - 1], [1, 1], MUTED, 10);
  }
}
