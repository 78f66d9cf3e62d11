// One drawing in space, as a three.js scene: its solids, lines and lights, and what switches add.

const POINT = "#d92d3c", FORCE = "#16a34a";
const FADED = 0.25; // The opacity of what collision shapes are shown within.

/** What several sets share, and what is kept from run to run, since each material is compiled. */
class Props {
  constructor() {
    Object.assign(this, { materials: new Map(), shapes: new Map() });
    this.ball = new THREE.SphereGeometry(1, 12, 8);
    this.shaft = new THREE.CylinderGeometry(1, 1, 1, 8).translate(0, 0.5, 0);
    this.head = new THREE.CylinderGeometry(0, 1, 1, 12).translate(0, -0.5, 0);
  }

  material(kind, settings) {
    const key = kind + JSON.stringify(settings);
    if (!this.materials.has(key)) this.materials.set(key, new THREE[kind](settings));
    return this.materials.get(key);
  }

  surface({ colour, is_smooth, is_two_sided, layer, opacity }, fade = 1) {
    const color = new THREE.Color(colour), transparent = opacity * fade < 1;
    // White would burn out, and vanish into the paper.
    if (layer !== LAYER.scenery) color.multiplyScalar(Math.min(1, 0.72 / Math.min(color.r, color.g, color.b)));
    const settings = { color, opacity: opacity * fade, transparent, depthWrite: !transparent, flatShading: !is_smooth };
    if (layer === LAYER.marks) Object.assign(settings, { transparent: true, depthTest: false });
    if (!is_two_sided) return this.material("MeshLambertMaterial", settings);
    const side = transparent ? THREE.FrontSide : THREE.DoubleSide;
    return this.material("MeshPhongMaterial", { ...settings, side, specular: "#383838", shininess: 24 });
  }

  /** Solids with the very same arrays, as the runs of a grid have, share one. */
  shape({ vertices, triangles }) {
    if (!this.shapes.has(vertices)) this.shapes.set(vertices, new Map());
    const known = this.shapes.get(vertices);
    if (!known.has(triangles)) {
      const shape = new THREE.BufferGeometry().setIndex(new THREE.BufferAttribute(triangles.data, 1));
      shape.setAttribute("position", new THREE.BufferAttribute(vertices.data, 3)).computeVertexNormals();
      known.set(triangles, shape);
    }
    return known.get(triangles);
  }

  /** Frees the shapes that none of these sets has. */
  keepShapes(sets) {
    const used = new Set(sets.flatMap((set) => set.scene.children.map((part) => part.geometry)));
    for (const [vertices, known] of this.shapes) {
      for (const [triangles, shape] of known) {
        if (used.has(shape)) continue;
        shape.dispose();
        known.delete(triangles);
      }
      if (!known.size) this.shapes.delete(vertices);
    }
  }
}

const takesShadows = (solid) => solid.layer === LAYER.scenery || solid.is_terrain;
const rowsAt = ({ starts, rows }, frame) =>
  Array.from({ length: starts.data[frame + 1] - starts.data[frame] }, (_, i) => row(rows, starts.data[frame] + i));
const mostRows = ({ starts }) => starts.data.reduce((most, end, i) => Math.max(most, end - (starts.data[i - 1] ?? 0)), 1);

class SpaceSet {
  /** `shadows` is the width of its shadow map in pixels, or 0. */
  constructor(drawing, props, shadows) {
    Object.assign(this, { drawing, props, scene: new THREE.Scene(), isFresh: true });
    const { aids } = drawing, { eye, target, fov } = drawing.camera;
    const back = new THREE.Vector3(...eye.data).sub(new THREE.Vector3(...target.data));
    this.thickness = back.length() * Math.tan((fov * Math.PI) / 360) * 0.004;
    this.light(back.normalize(), drawing.solids.some(takesShadows) ? shadows : 0);
    [this.solids, this.shapes, this.axes] = [drawing.solids, aids?.shapes ?? [], aids?.axes ?? []].map((solids) =>
      solids.map((solid) => this.solid(solid)),
    );
    const line = (color, opacity = 1) =>
      new THREE.Line(undefined, props.material("LineBasicMaterial", { color, opacity, transparent: true }));
    const tube = (color) => new THREE.Mesh(undefined, props.material("MeshLambertMaterial", { color }));
    this.lines = drawing.outlines.map((part) => (part.layer === LAYER.cords ? tube : line)(part.stroke));
    this.trails = drawing.trails.map((trail) => line(trail.colour, 0.7));
    for (const part of [...this.lines, ...this.trails]) this.scene.add(part);
    if (!aids) return;
    this.points = this.marks(props.ball, POINT, aids.points, 3);
    [this.shafts, this.heads] = [props.shaft, props.head].map((shape) => this.marks(shape, FORCE, aids.forces, 2));
  }

  dispose() {
    for (const line of [...this.lines, ...this.trails]) line.geometry.dispose();
    for (const part of [this.sun, this.points, this.shafts, this.heads]) part?.dispose();
  }

  solid(solid) {
    const mesh = new THREE.Mesh(this.props.shape(solid), this.props.surface(solid));
    const isGround = takesShadows(solid), isMark = solid.layer === LAYER.marks;
    Object.assign(mesh, { castShadow: !isGround && !isMark && solid.opacity === 1, receiveShadow: isGround });
    Object.assign(mesh, { matrixAutoUpdate: false, renderOrder: Number(isMark), userData: { solid, isGround } });
    this.scene.add(mesh);
    return mesh;
  }

  /** They lie between solids, so they are drawn over them. */
  marks(shape, color, scatter, renderOrder) {
    const material = this.props.material("MeshLambertMaterial", { color, transparent: true, depthTest: false });
    const marks = new THREE.InstancedMesh(shape, material, mostRows(scatter));
    this.scene.add(Object.assign(marks, { renderOrder, frustumCulled: false }));
    return marks;
  }

  light(back, shadows) {
    const up = new THREE.Vector3().setComponent(this.drawing.up, 1);
    const sky = new THREE.HemisphereLight("#ffffff", "#9aa3b2", 2.0);
    sky.matrixWorldAutoUpdate = false; // Its place gives its direction, so it stays as the scene moves.
    sky.matrixWorld.setPosition(up);
    this.sun = new THREE.DirectionalLight("#ffffff", 1.35);
    this.slant = back.clone().cross(up).multiplyScalar(0.3).addScaledVector(back, 0.4).add(up);
    this.sun.shadow.mapSize.set(shadows, shadows);
    this.sun.shadow.intensity = 0.6;
    this.sun.castShadow = shadows > 0;
    this.scene.add(sky, this.sun, this.sun.target);
  }

  /** Shadows fall within a ball of this size. */
  shine(centre, size) {
    const half = size / 2, lens = this.sun.shadow.camera;
    this.sun.target.position.copy(centre);
    this.sun.position.copy(this.slant).setLength(size).add(centre);
    Object.assign(lens, { left: -half, right: half, bottom: -half, top: half, near: size / 10, far: 2 * size });
    lens.updateProjectionMatrix();
  }

  /** Where a camera that follows the body of this name looks. It stays where a run broke down. */
  centre(name, frame) {
    const { drawing } = this, subject = drawing.subjects.find((each) => each.name === name);
    if (!subject) {
      const [low, high] = [0, 1].map((end) => new THREE.Vector3(...row(drawing.bounds, end)));
      this.shine(low.clone().lerp(high, 0.5), low.distanceTo(high));
      return new THREE.Vector3(...drawing.camera.target.data);
    }
    while (frame && !isFinitePoint(row(drawing.position, frame, subject.body))) frame--;
    const centre = new THREE.Vector3(...row(drawing.position, frame, subject.body));
    this.shine(centre, subject.distance);
    return centre;
  }

  /** Makes a line, or a tube, pass through these points. */
  lay(part, points, radius) {
    part.visible = points.length > 1 && points.every(isFinitePoint);
    if (!part.visible) return;
    const path = points.map((point) => new THREE.Vector3(...point));
    part.geometry.dispose();
    part.geometry = part.isMesh
      ? new THREE.TubeGeometry(new THREE.CatmullRomCurve3(path), 2 * path.length, radius, 5)
      : new THREE.BufferGeometry().setFromPoints(path);
  }

  place(meshes, frame, isShown) {
    for (const mesh of meshes) {
      const { body } = mesh.userData.solid;
      const [x, y, z] = row(this.drawing.position, frame, body), r = row(this.drawing.rotation, frame, body);
      mesh.visible = isShown && isFinitePoint([x, y, z]);
      mesh.matrix.set(r[0], r[1], r[2], x, r[3], r[4], r[5], y, r[6], r[7], r[8], z, 0, 0, 0, 1);
      mesh.matrixWorldNeedsUpdate = true;
    }
  }

  placeContacts(frame, switches) {
    const { points, forces, radius } = this.drawing.aids, matrix = new THREE.Matrix4();
    const fill = (marks, rows, pose) => {
      rows.forEach((each, i) => marks.setMatrixAt(i, matrix.compose(...pose(each))));
      Object.assign(marks, { count: rows.length, visible: rows.length > 0 }).instanceMatrix.needsUpdate = true;
    };
    const sized = (across, along) => new THREE.Vector3(across, along, across);
    const touches = switches.points ? rowsAt(points, frame) : [];
    fill(this.points, touches, (at) => [new THREE.Vector3(...at), new THREE.Quaternion(), sized(radius, radius)]);
    const arrows = (switches.forces ? rowsAt(forces, frame) : []).map((each) => {
      const tail = new THREE.Vector3().fromArray(each), way = new THREE.Vector3().fromArray(each, 3);
      const turn = new THREE.Quaternion().setFromUnitVectors(new THREE.Vector3(0, 1, 0), way.clone().normalize());
      return { tail, way, turn, head: Math.min(3.5 * radius, way.length() / 2) };
    });
    fill(this.shafts, arrows, ({ tail, way, turn, head }) => [tail, turn, sized(head / 7, way.length() - head)]);
    fill(this.heads, arrows, ({ tail, way, turn, head }) => [way.add(tail), turn, sized(head / 2.6, head)]);
  }

  /** `switches` says which aids are shown. */
  pose(frame, switches) {
    const { drawing } = this, isFaded = switches.shapes && this.shapes.length > 0;
    if (isFaded !== this.isFaded) {
      for (const mesh of this.solids.filter((each) => !each.userData.isGround)) {
        mesh.material = this.props.surface(mesh.userData.solid, isFaded ? FADED : 1);
      }
    }
    this.place(this.solids, frame, true);
    this.place(this.shapes, frame, switches.shapes);
    this.place(this.axes, frame, switches.axes);
    drawing.outlines.forEach(({ body, points, radius }, i) => {
      if (!this.isFresh && points.shape[0] === 1) return;
      const thickness = radius ? Math.max(radius, this.thickness / 2) : this.thickness;
      this.lay(this.lines[i], posed(drawing, body, row(points, frame), frame), thickness);
    });
    drawing.trails.forEach((trail, i) => this.lay(this.trails[i], trailPoints(drawing, trail, frame)));
    if (drawing.aids) this.placeContacts(frame, switches);
    Object.assign(this, { isFaded, isFresh: false });
  }
}
