// The conversation. The server keeps none of it: each question is sent with its history.

const turns = document.querySelector("#turns");
const form = document.querySelector("#composer");
const box = form.elements.question;

// It outlives a visit to another tab, but not the server, whose documents may have changed.
const saved = JSON.parse(sessionStorage.getItem(turns.dataset.run)) ?? { html: "", history: [] };
turns.innerHTML = saved.html;
turns.lastElementChild?.scrollIntoView();

function save() {
  saved.html = turns.innerHTML;
  sessionStorage.clear();
  sessionStorage.setItem(turns.dataset.run, JSON.stringify(saved));
}

const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const busy = () => turns.querySelector("[aria-busy]");

// Yield the server's events, which come as one JSON object a line.
async function* eventsFor(input) {
  const response = await fetch("/turn", { method: "POST", body: JSON.stringify(input) });
  if (!response.ok) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function follow(question, reply) {
  const draft = reply.querySelector(".draft");
  for await (const event of eventsFor({ question, history: saved.history })) {
    if (event.type === "progress") reply.querySelector(".progress").textContent = event.message;
    if (event.type === "draft") draft.lastChild.append(event.text);
    if (event.type === "withdrawn") draft.lastChild.replaceChildren();
    draft.hidden = !draft.lastChild.textContent;
    if (event.type === "error") throw new Error(event.message);
    if (event.type === "reply") return event;
  }
  throw new Error("The server stopped before it had answered.");
}

async function ask(question) {
  const turn = turns.appendChild(copyOf("turn"));
  const reply = turn.querySelector(".reply");
  turn.querySelector(".question").textContent = question;
  turn.scrollIntoView();
  try {
    const { html, history } = await follow(question, reply);
    reply.innerHTML = html; // escaped by the server's templates
    if (turn.isConnected) saved.history = history;
  } catch (error) {
    reply.replaceChildren(copyOf("failure"));
    const unreachable = error instanceof TypeError;
    reply.querySelector("p").textContent = unreachable ? "The server can’t be reached." : error.message;
  }
  turn.removeAttribute("aria-busy");
  turn.scrollIntoView();
  if (!busy()) save();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (busy() || !box.value.trim()) return;
  ask(box.value.trim());
  form.reset();
  box.focus();
});

box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

turns.addEventListener("click", (event) => {
  if (!event.target.matches(".retry") || busy()) return;
  const turn = event.target.closest(".turn");
  turn.remove();
  ask(turn.querySelector(".question").textContent);
  box.focus();
});

document.querySelector("#afresh").addEventListener("click", () => {
  turns.replaceChildren();
  saved.history = [];
  save();
  box.focus();
});
