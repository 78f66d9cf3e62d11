// Paints a drawing in space with three.js: lit, with shadows, and a camera that orbits.

class SpaceStage {
  constructor(holder) {
    THREE.ColorManagement.enabled = true; // K3D turns it off, which washes colours out.
    this.renderer = new THREE.WebGLRenderer({ antialias: true, preserveDrawingBuffer: true });
    this.renderer.setPixelRatio(devicePixelRatio);
    this.renderer.setClearColor("#ffffff");
    this.renderer.shadowMap.enabled = true;
    this.text = element("canvas", { className: "over" });
    this.materials = new Map(); // Kept from run to run, since each kind is compiled.
    holder.append(this.renderer.domElement, this.text);
  }

  hide(isHidden) {
    this.renderer.domElement.hidden = this.text.hidden = isHidden;
  }

  material(kind, settings) {
    const key = kind + JSON.stringify(settings);
    if (!this.materials.has(key)) this.materials.set(key, new THREE[kind](settings));
    return this.materials.get(key);
  }

  /** A camera that the user has moved stays where it is, unless this is a new scene. */
  load(drawing, isNewScene) {
    this.scene?.traverse((part) => (part.isLight ? part.dispose() : part.geometry?.dispose()));
    Object.assign(this, { drawing, scene: new THREE.Scene() });
    if (isNewScene || !this.isMoved) this.aim(drawing.camera);
    this.light();
    this.solids = drawing.solids.map((solid) => {
      const shape = new THREE.BufferGeometry().setIndex([...solid.triangles.data]);
      shape.setAttribute("position", new THREE.BufferAttribute(solid.vertices.data, 3));
      shape.computeVertexNormals();
      const { colour: color, opacity } = solid, transparent = opacity < 1;
      const settings = { color, opacity, transparent, flatShading: !solid.is_smooth };
      const mesh = new THREE.Mesh(shape, this.material("MeshLambertMaterial", settings));
      const isScenery = solid.layer === LAYER.scenery;
      Object.assign(mesh, { castShadow: !isScenery && !transparent, receiveShadow: isScenery });
      mesh.matrixAutoUpdate = false;
      return mesh;
    });
    const line = (color, opacity = 1) =>
      new THREE.Line(undefined, this.material("LineBasicMaterial", { color, opacity, transparent: true }));
    const tube = (color) => new THREE.Mesh(undefined, this.material("MeshLambertMaterial", { color }));
    this.lines = drawing.outlines.map((part) => (part.layer === LAYER.cords ? tube : line)(part.stroke));
    this.trails = drawing.trails.map((trail) => line(trail.colour, 0.7));
    for (const part of [...this.solids, ...this.lines, ...this.trails]) this.scene.add(part);
    this.isFresh = true;
  }

  aim({ eye, target, up, fov }) {
    const at = new THREE.Vector3(...target.data);
    this.reach = at.distanceTo(new THREE.Vector3(...eye.data));
    this.camera = new THREE.PerspectiveCamera(fov, 1, this.reach / 50, this.reach * 200);
    this.camera.position.set(...eye.data);
    this.camera.up.set(...up.data).normalize();
    this.orbit?.dispose();
    // K3D's controls ask its plot for an upright axis. Given none, they keep the camera's.
    this.orbit = new THREE.OrbitControls(this.camera, this.renderer.domElement, { parameters: {} });
    Object.assign(this.orbit, { target: at, minDistance: this.reach / 20, maxDistance: this.reach * 20 });
    this.orbit.update();
    this.isMoved = false;
    this.orbit.addEventListener("change", () => {
      this.isMoved = true;
      this.paint(this.frame);
    });
  }

  light() {
    const [low, high] = [0, 1].map((end) => new THREE.Vector3(...row(this.drawing.bounds, end)));
    const size = low.distanceTo(high), up = new THREE.Vector3().setComponent(this.drawing.up, 1);
    const { eye, target } = this.drawing.camera;
    const back = new THREE.Vector3(...eye.data).sub(new THREE.Vector3(...target.data)).normalize();
    const sky = new THREE.HemisphereLight("#ffffff", "#9aa3b2", 2.0);
    const sun = new THREE.DirectionalLight("#ffffff", 1.35);
    sky.position.copy(up);
    sun.target.position.lerpVectors(low, high, 0.5);
    const slant = back.clone().cross(up).multiplyScalar(0.3).addScaledVector(back, 0.4);
    sun.position.copy(slant.add(up).setLength(size).add(sun.target.position));
    const half = size / 2;
    Object.assign(sun.shadow.camera, { left: -half, right: half, bottom: -half, top: half });
    Object.assign(sun.shadow.camera, { near: size / 10, far: 2 * size });
    sun.shadow.mapSize.set(1024, 1024);
    sun.shadow.intensity = 0.6;
    sun.castShadow = true;
    this.scene.add(sky, sun, sun.target);
  }

  /** Makes a line, or a tube, pass through these points. */
  lay(part, points) {
    part.visible = points.length > 1 && points.every(isFinitePoint);
    if (!part.visible) return;
    const path = points.map((point) => new THREE.Vector3(...point));
    const radius = this.reach * Math.tan((this.camera.fov * Math.PI) / 360) * 0.004;
    part.geometry.dispose();
    part.geometry = part.isMesh
      ? new THREE.TubeGeometry(new THREE.CatmullRomCurve3(path), 2 * path.length, radius, 5)
      : new THREE.BufferGeometry().setFromPoints(path);
  }

  paint(frame) {
    const { drawing, camera } = this, { pen, width, height } = blank(this.text);
    if (!width || !height) return;
    this.frame = frame;
    drawing.solids.forEach(({ body }, i) => {
      const [x, y, z] = row(drawing.position, frame, body), r = row(drawing.rotation, frame, body);
      this.solids[i].visible = isFinitePoint([x, y, z]);
      this.solids[i].matrix.set(r[0], r[1], r[2], x, r[3], r[4], r[5], y, r[6], r[7], r[8], z, 0, 0, 0, 1);
      this.solids[i].matrixWorldNeedsUpdate = true;
    });
    drawing.outlines.forEach(({ body, points }, i) => {
      if (!this.isFresh && points.shape[0] === 1) return;
      this.lay(this.lines[i], posed(drawing, body, row(points, frame), frame));
    });
    drawing.trails.forEach((trail, i) => this.lay(this.trails[i], trailPoints(drawing, trail, frame)));
    this.isFresh = false;

    if (this.size !== `${width} ${height}`) this.renderer.setSize(width, height, false);
    this.size = `${width} ${height}`;
    // The camera was placed for a picture half as wide again as it is high.
    Object.assign(camera, { aspect: width / height, zoom: Math.min(1, width / height / 1.5) });
    camera.updateProjectionMatrix();
    this.renderer.render(this.scene, camera);
    const onScreen = (point) => {
      const { x, y, z } = new THREE.Vector3(...point).project(camera);
      return z < 1 ? [((1 + x) * width) / 2, ((1 - y) * height) / 2] : [NaN, NaN];
    };
    writeLabels(pen, drawing, frame, onScreen, labelSize(width, height));
    Object.assign(pen, { fillStyle: "#ffffff" }).fillRect(0, height - 16, width, 16);
    write(pen, `${drawing.scale}. Drag to orbit.`, [0, height - 1], [1, 1], MUTED, 10);
  }
}
