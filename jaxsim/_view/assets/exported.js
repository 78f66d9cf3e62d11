// Starts the player of a page that holds its own run.

const data = parse(byId("data").textContent);
document.title = byId("title").textContent = data.title;
byId("message").textContent = data.warning;
const player = new Player();
try {
  const [first] = data.drawings;
  player.load(data.names.length ? { ...first, tiles: data.drawings, names: data.names } : first);
} catch (error) {
  byId("message").textContent = error.message;
}
