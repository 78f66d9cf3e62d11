// The playground: it asks `playground.py` for a run whenever a setting changes, and shows it.

const start = parse(byId("data").textContent);
const diagram = new FlatStage(byId("diagram"), true);
const player = new Player(showFrame);
let current = null; // The request that is on screen, and its reply.
let wanted = null; // The latest request, which may not have been answered yet.
let isAsking = false, charts = [], readings = [];
let fields = new Map(); // The inputs of each parameter that has them yet.

async function post(path, body) {
  const response = await fetch(path, { method: "POST", body }).catch(() => {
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

/** One request is under way at a time, and those that a later one overtakes are dropped. */
async function ask(request) {
  wanted = request;
  if (isAsking) return;
  document.body.ariaBusy = isAsking = true;
  for (let asked = null; asked !== wanted; ) {
    asked = wanted;
    try {
      const reply = parse(await (await post("run", JSON.stringify(asked))).text());
      if (reply.drawing.camera && !window.THREE) await loadSpaceLibrary();
      show(asked, reply);
    } catch (error) {
      byId("message").textContent = error.message;
      if (asked === wanted) asked = wanted = current?.request ?? null;
    }
  }
  if (current) showSettings();
  document.body.ariaBusy = isAsking = false;
}

const change = (part) => wanted && ask({ ...wanted, ...part });

/** A file's number as its box shows it. The scene keeps every digit until it is changed. */
const short = (value) => Number(value.toPrecision(6));

function sliderFor({ name, label, min, max, step, value }) {
  const range = element("input", { type: "range", min, max, step, ariaLabel: label, name });
  const box = element("input", { type: "number", step: "any", name });
  range.value = box.value = wanted.values?.[name] ?? short(value);
  const set = (from, to) => {
    if (from.value === "") return showSettings();
    to.value = from.value;
    change({ values: { ...wanted.values, [name]: Number(from.value) } });
  };
  range.oninput = () => set(range, box);
  box.onchange = () => set(box, range);
  fields.set(name, { range, box, value });
  return element("div", { className: "slider" }, element("label", { className: "field" }, label, box), range);
}

/** A file may have thousands of parameters, so a group's sliders are made when it is opened. */
function showSliders({ sliders, body }) {
  fields = new Map();
  const groups = [...Map.groupBy(sliders, (slider) => slider.group)].flatMap(([name, members]) => {
    if (!name) return members.map(sliderFor);
    const group = element("details", { open: name === body }, element("summary", {}, name));
    const fill = () => group.open && group.children.length === 1 && group.append(...members.map(sliderFor));
    group.ontoggle = fill;
    fill();
    return group;
  });
  byId("sliders").replaceChildren(...groups);
}

function offer(select, names, chosen) {
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

/** Makes every input say what is on screen, which a refused value would not. */
function showSettings() {
  const { request, reply } = current;
  for (const [name, { range, box, value }] of fields) {
    const held = request.values?.[name] ?? short(value);
    range.value = held;
    if (box !== document.activeElement || byId("message").textContent) box.value = held;
  }
  byId("scenario").value = request.source;
  byId("body").value = reply.body;
  byId("rigid").checked = reply.rigid;
  byId("clip").value = reply.clip ?? "";
  Object.assign(byId("until"), { value: request.until ?? "", placeholder: shown(reply.until) });
}

function tableRow(name, cell) {
  return element("tr", {}, element("th", {}, name), cell);
}

function show(request, reply) {
  const isNewScene = request.source !== current?.request.source || reply.rigid !== current.reply.rigid;
  player.ready(reply.drawing);
  current = { request, reply };
  if (isNewScene) {
    if (![...byId("scenario").options].some((option) => option.value === request.source)) {
      byId("scenario").prepend(new Option(reply.name, request.source));
    }
    showSliders(reply);
    offer(byId("body"), reply.bodies, reply.body);
    offer(byId("clip"), reply.clips, reply.clip);
    byId("clip").append(new Option("None", ""));
    byId("clips").hidden = !reply.clips.length;
    byId("solids").hidden = reply.rigid === null;
  }
  document.title = byId("title").textContent = reply.title || reply.name;
  for (const id of ["caption", "code"]) byId(id).textContent = reply[id];
  byId("message").textContent = reply.doubt;
  byId("notes").replaceChildren(
    ...reply.notes.map((text) => element("li", {}, text)),
    ...reply.warnings.map((text) => element("li", { className: "warning" }, text)),
  );
  byId("textbook").hidden = !reply.answers.length;
  byId("answers").replaceChildren(
    ...reply.answers.map(([name, value]) => tableRow(name, element("td", {}, shown(value, 5)))),
  );
  byId("simulated").hidden = byId("forces").hidden = !reply.diagram;
  byId("diagram-title").textContent = reply.diagram_title;
  readings = reply.readings.map((reading) => ({ ...reading, cell: element("td") }));
  byId("readings").replaceChildren(...readings.map(({ name, cell }) => tableRow(name, cell)));
  charts = reply.graphs.map((graph) => new Chart(graph, reply.drawing.t.data));
  byId("graphs").replaceChildren(...charts.map((chart) => chart.card));
  byId("download").disabled = false;
  diagram.load(reply.diagram);
  player.load(reply.drawing, isNewScene);
}

function showFrame(frame) {
  for (const { cell, values, noise } of readings) cell.textContent = shown(values.data[frame], 5, noise);
  for (const chart of charts) chart.paint(frame);
  if (diagram.drawing) diagram.paint(frame);
}

/** Does the work, and says why if it fails. */
async function attempt(work) {
  try {
    await work();
  } catch (error) {
    byId("message").textContent = error.message;
  }
}

async function openFile(file) {
  if (file.size > start.most_bytes) throw new Error(`${file.name}: ${start.too_large}`);
  const response = await post(`open?name=${encodeURIComponent(file.name)}`, file);
  await ask({ source: await response.text() });
}

async function download() {
  const { request, reply } = current;
  const href = URL.createObjectURL(await (await post("download", JSON.stringify(request))).blob());
  element("a", { href, download: reply.file_name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const [label, entries] of Map.groupBy(start.catalogue, (entry) => entry.chapter)) {
  const options = entries.map((entry) => new Option(entry.title, entry.id));
  byId("scenario").append(element("optgroup", { label }, ...options));
}
byId("scenario").onchange = ({ target }) => ask({ source: target.value });
byId("body").onchange = ({ target }) => change({ body: target.value });
byId("clip").onchange = ({ target }) => change({ clip: target.value });
byId("until").onchange = ({ target }) => change({ until: target.value ? Number(target.value) : null });
byId("rigid").onchange = ({ target }) => change({ rigid: target.checked, values: {} });
byId("reset").onclick = () => change({ values: {}, until: null });
byId("download").onclick = () => attempt(download);
byId("open").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  const [file] = target.files;
  if (file) await attempt(() => openFile(file));
  target.value = ""; // So that the same file can be opened again, once it is mended.
};
ask({ source: start.source });
