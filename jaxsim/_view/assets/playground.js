// The playground: it asks `playground.py` for a run whenever a setting changes, and shows it.

const start = parse(byId("data").textContent);
const diagram = new FlatStage(byId("diagram"), true);
const player = new Player(showFrame);
const sliders = new Sliders(byId("sliders"), start.controls, setValue, refuse);
const duration = new NumberBox(byId("until"), "Duration (s)", (until) => change({ until }), refuse);
const gains = ["stiffness", "damping"].map((id) =>
  new NumberBox(byId(id), `The drives' ${id}`, (gain) => change({ gains: { ...wanted.gains, [id]: gain ?? undefined } }), refuse));
const OPTIONS = ["rigid", "floating", "self_collision", "drives"]; // Each has a checkbox of that id.
// What a button does in a message about a request. `wording.py` marks their names.
const REMEDIES = {
  "Open a folder": () => byId("folder").click(),
  "Leave them out": (request) => setOption(request, { skip_missing: true }),
  "Fill the hollows": (request) => setOption(request, { hollows: "fill" }),
  "Solids spin and rub": (request) => setOption(request, { rigid: true }),
  "Hold the joints": (request) => setOption(request, { drives: true }),
};
const meshes = new Map(); // The arrays of the last reply's, which the server need not send again.
let current = null; // The request that is on screen, and its reply.
let wanted = null; // The latest request, which may not have been answered yet.
let asking = null; // While requests are under way: a promise of their end.
let upload = null; // The controller of an upload that is under way.
let restored = null; // What the tab showed before it was reloaded, until that is shown again.
let isReset = false; // Whether the next run is to be framed anew.
let refusals = 0, charts = [], readings = [];

async function post(path, body, signal) {
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("The playground does not answer. Start `jaxsim view` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function loadSpaceLibrary() {
  return new Promise((onload, fail) => {
    const onerror = () => fail(new Error("The 3-D library did not load. Reload the page."));
    document.head.append(element("script", { src: "space-library.js", onload, onerror }));
  });
}

/** The parts of a text, with a button for each remedy in it. */
function withRemedies(text, request) {
  return text.split(new RegExp(`\\uffff(${Object.keys(REMEDIES).join("|")})\\uffff`)).map((part, i) =>
    i % 2 ? element("button", { type: "button", onclick: () => REMEDIES[part](request) }, part) : part);
}

function say(text, request) {
  byId("message").replaceChildren(...(text ? withRemedies(text, request) : []));
}

function refuse(text, request = wanted) {
  refusals++;
  say(text, request);
}

const sceneOf = (request) => JSON.stringify([request?.source, request?.options]);

/** Whether the inputs belong to a scene that is about to be replaced. */
const isLeaving = () => Boolean(upload) || !current || sceneOf(wanted) !== sceneOf(current.request);

function showBusy() {
  document.body.ariaBusy = Boolean(asking || upload);
  for (const part of document.querySelectorAll(".of-scene")) part.inert = isLeaving();
}

/** One request is under way at a time, and those that a later one overtakes are dropped. */
async function answer() {
  for (let asked = null; asked !== wanted; ) {
    asked = wanted;
    try {
      const response = await post("run", JSON.stringify({ ...asked, held: [...meshes.keys()] }));
      const reply = parse(await response.text(), meshes);
      if (reply.drawing.camera && !window.THREE) await loadSpaceLibrary();
      if (sceneOf(asked) === sceneOf(wanted)) show(asked, reply);
      if (asked === wanted && reply.doubt) say(reply.doubt, asked);
    } catch (error) {
      if (asked !== wanted) continue;
      refuse(error.message, asked);
      asked = wanted = current?.request ?? null;
    }
  }
  asking = null;
  if (current) showSettings();
  showBusy();
}

function ask(request) {
  upload?.abort();
  [wanted, upload] = [request, null];
  say("");
  asking ??= answer();
  showBusy();
  return asking;
}

function change(part) {
  if (!isLeaving()) ask({ ...wanted, ...part });
}

/** The value that was changed last comes last, as a refusal is laid to it. */
function setValue(name, value) {
  const { [name]: _, ...others } = wanted.values ?? {};
  change({ values: { ...others, [name]: value } });
}

/** A keyframe sets the joints and the commands. Another option may change any slider but the joints'. */
function setOption(request, option) {
  const isKept = ([name]) => {
    const group = sliders.sliders.get(name)?.group;
    return "keyframe" in option ? !start.controls.includes(group) : group === start.controls[0];
  };
  const values = Object.fromEntries(Object.entries(request.values ?? {}).filter(isKept));
  ask({ ...request, values, options: { ...request.options, ...option } });
}

function offer(select, names, ...others) {
  const outline = JSON.stringify(names);
  if (select.dataset.outline === outline) return; // An open list would close.
  select.dataset.outline = outline;
  select.replaceChildren(...others, ...names.map((name) => new Option(name, name)));
}

function offerSources(files) {
  const picker = byId("scenario"), outline = JSON.stringify(files);
  if (picker.dataset.outline === outline) return;
  picker.dataset.outline = outline;
  const group = (label, choices) => element("optgroup", { label }, ...choices.map(([key, name]) => new Option(name, key)));
  const chapters = [...Map.groupBy(start.catalogue, (entry) => entry.chapter)];
  picker.replaceChildren(
    ...files.map(({ name, scenes }) => (scenes.length > 1 ? group(name, scenes) : new Option(name, scenes[0][0]))),
    ...chapters.map(([label, entries]) => group(label, entries.map(({ id, title }) => [id, title]))),
  );
  picker.value = wanted?.source;
}

/** Makes every input say what is on screen, which a refused value would not. */
function showSettings(isNewScene = false) {
  const { request, reply } = current;
  sliders.show(reply, request.values ?? {}, isNewScene, restored?.opened);
  offer(byId("body"), reply.bodies);
  offer(byId("clip"), reply.clips, new Option("None", ""));
  offer(byId("keyframe"), reply.keyframes, new Option("None", ""));
  byId("scenario").value = request.source;
  for (const id of ["body", "clip", "keyframe"]) byId(id).value = reply[id] ?? "";
  byId("clip").parentElement.hidden = !reply.clips.length;
  byId("keyframe").parentElement.hidden = !reply.keyframes.length;
  for (const id of OPTIONS) {
    byId(id).checked = reply.switches[id];
    byId(id).parentElement.hidden = !(id in reply.switches);
  }
  byId("gains").hidden = !reply.switches.drives;
  for (const box of gains) box.show(reply.gains[box.input.id], 15);
  duration.show(request.until ?? null, 15);
  byId("until").placeholder = shown(reply.until);
}

function tableRow(name, cell) {
  return element("tr", {}, element("th", {}, name), cell);
}

function showAnswers(id, answers) {
  byId(id).parentElement.hidden = !answers.length;
  byId(id).replaceChildren(...answers.map(([name, value]) => tableRow(name, element("td", {}, shown(value, 5)))));
}

function showNotes(request, { doubt, notes, warnings }) {
  const item = (text, className = "") => element("li", { className }, ...withRemedies(text, request));
  const group = ([first, ...others]) => {
    const made = item(first, "warning"), summary = element("summary", {}, `${others.length} more like this`);
    if (others.length) made.append(element("details", {}, summary, element("ul", {}, ...others.map((text) => item(text)))));
    return made;
  };
  byId("notes").replaceChildren(...(doubt ? [item(doubt, "doubt")] : []), ...notes.map((text) => item(text)), ...warnings.map(group));
}

function show(request, reply) {
  const isNewScene = request.source !== current?.request.source;
  const needsFrame = isReset || sceneOf(request) !== sceneOf(current?.request);
  player.ready(reply.drawing);
  isReset = false;
  current = { request, reply };
  offerSources(reply.files);
  if (isNewScene) {
    showSettings(true);
    byId("stated").parentElement.open = false;
    for (const card of document.querySelectorAll("aside")) card.scrollTop = 0;
  }
  document.title = byId("title").textContent = reply.title || reply.name;
  for (const id of ["caption", "code"]) byId(id).textContent = reply[id];
  showNotes(request, reply);
  showAnswers("answers", reply.answers);
  showAnswers("stated", reply.stated);
  byId("simulated").hidden = byId("forces").hidden = !reply.diagram;
  byId("diagram-title").textContent = reply.diagram_title;
  readings = reply.readings.map((reading) => ({ ...reading, cell: element("td") }));
  byId("readings").replaceChildren(...readings.map(({ name, cell }) => tableRow(name, cell)));
  charts = reply.graphs.map((graph) => new Chart(graph, reply.drawing.t.data));
  byId("graphs").replaceChildren(...charts.map((chart) => chart.card));
  byId("download").textContent = `Download ${reply.format}`;
  diagram.load(reply.diagram);
  player.load(reply.drawing, needsFrame);
  for (const [id, value] of restored?.player ?? []) {
    Object.assign(byId(id), byId(id).type === "checkbox" ? { checked: value } : { value }).onchange?.();
  }
  restored = null;
}

function showFrame(frame) {
  for (const { cell, values, noise } of readings) cell.textContent = shown(values.data[frame], 5, noise);
  for (const chart of charts) chart.paint(frame);
  if (diagram.drawing) diagram.paint(frame);
}

/** One file, or else a line with each file's path and size, and then their bytes. */
function packed(files) {
  if (files.length === 1 && !files[0].webkitRelativePath) return ["open", files[0].name, files[0]];
  const paths = files.map((file) => file.webkitRelativePath || file.name);
  const name = files[0].webkitRelativePath.split("/")[0] || `${paths[0]} and ${paths.length - 1} more`;
  const index = JSON.stringify(files.map((file, i) => [paths[i], file.size]));
  return ["open-folder", name, new Blob([index, "\n", ...files])];
}

async function openFiles({ target }) {
  // A clone's history may be far larger than its scenes.
  const files = [...target.files].filter((file) => !file.webkitRelativePath.includes("/.git/"));
  target.value = ""; // So that the same file can be opened again, once it is mended.
  if (!files.length) return refuse("That folder is empty.");
  const [path, name, content] = packed(files), { limits } = start;
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (size > limits.bytes || files.length > limits.files) return refuse(`${name}: ${limits.message}`);
  upload?.abort();
  const own = (upload = new AbortController());
  say("");
  showBusy();
  try {
    const opened = await (await post(`${path}?name=${encodeURIComponent(name)}`, content, own.signal)).json();
    offerSources(opened.files);
    ask({ source: opened.source });
  } catch (error) {
    if (own !== upload) return; // Something else has been chosen since.
    upload = null;
    refuse(error.message);
    showBusy();
  }
}

let refusalsAtPress = null; // A box is entered, and may be refused, as the button is pressed.

/** Of the scene with whatever has been typed. If that is refused, there is none. */
async function download() {
  const before = refusalsAtPress ?? refusals;
  refusalsAtPress = null;
  document.querySelector("input.number:focus")?.blur();
  await asking;
  if (refusals !== before) return;
  const { request, reply } = current;
  const href = URL.createObjectURL(await (await post("download", JSON.stringify(request))).blob());
  element("a", { href, download: reply.file_name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function remember() {
  if (!current) return;
  const inputs = [...document.querySelectorAll(".player :is(select, [type=checkbox])[id]")];
  const player = inputs.map((input) => [input.id, input.type === "checkbox" ? input.checked : input.value]);
  const request = isLeaving() ? current.request : wanted;
  sessionStorage.shown = JSON.stringify({ first: start.source, request, opened: sliders.openGroups, player });
}

/** What the tab showed before, unless `jaxsim view` has since been given another file. */
async function begin() {
  const saved = JSON.parse(sessionStorage.shown ?? "null");
  offerSources(start.files);
  if (saved?.first === start.source) await ask((restored = saved).request);
  if (current || wanted) return;
  const reason = byId("message").textContent;
  restored = null;
  ask({ source: start.source });
  say(reason);
}

byId("scenario").onchange = ({ target }) => ask({ source: target.value });
byId("body").onchange = ({ target }) => change({ body: target.value });
byId("clip").onchange = ({ target }) => change({ clip: target.value });
byId("keyframe").onchange = ({ target }) => setOption(wanted, { keyframe: target.value || null });
for (const id of OPTIONS) byId(id).onchange = ({ target }) => setOption(wanted, { [id]: target.checked });
byId("reset").onclick = () => {
  isReset = true;
  change({ values: {}, gains: {}, until: null });
};
byId("download").onpointerdown = () => void (refusalsAtPress = refusals);
byId("download").onclick = () => download().catch((error) => refuse(error.message));
byId("dismiss").onclick = () => say("");
byId("open").onclick = () => byId("file").click();
byId("open-folder").onclick = REMEDIES["Open a folder"];
byId("file").onchange = byId("folder").onchange = openFiles;
addEventListener("pagehide", remember);
begin();
