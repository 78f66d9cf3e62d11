// Starts the player of a page that holds its own run.

const data = parse(byId("data").textContent);
document.title = byId("title").textContent = data.title;
byId("message").textContent = data.warning;
const player = new Player();
try {
  player.load(data.drawing);
} catch (error) {
  byId("message").textContent = error.message;
}
