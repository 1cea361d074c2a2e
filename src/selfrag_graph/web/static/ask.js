// The conversation. The server keeps none of it: each question is sent with its history.

import { UNREACHABLE } from "./page.js";

const turns = document.querySelector("#turns");
const form = document.querySelector("#composer");
const box = form.elements.question;
const hint = document.querySelector("#hint");
const { scope } = turns.dataset;
const SLOW_MS = 20_000;

const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const busy = () => turns.querySelector("[aria-busy]");

// The tab keeps the conversation, through a reload and through a restart of the server.
const saved = JSON.parse(sessionStorage.getItem("conversation")) ?? { scope, turns: [], history: [] };
const sameDocuments = saved.scope === scope;
let history = sameDocuments ? saved.history : [];
let stopping;

for (const { question, html, failure } of saved.turns) {
  const turn = add(question);
  if (!sameDocuments) fail(turn, "The server now has other documents, so this needs asking again.");
  else if (html) turn.querySelector(".reply").innerHTML = turn.html = html;
  else fail(turn, failure ?? "The page was left or reloaded before the answer came.");
}
turns.lastElementChild?.scrollIntoView();
box.value ||= sessionStorage.getItem("typed") ?? "";

function save() {
  const kept = [...turns.children].map(({ question, html, failure }) => ({ question, html, failure }));
  for (const oldest of [...kept, {}]) {
    try {
      return sessionStorage.setItem("conversation", JSON.stringify({ scope, turns: kept, history }));
    } catch {
      Object.assign(oldest, { html: undefined, failure: "The browser had no room to keep this answer." });
    }
  }
}

function add(question) {
  const turn = turns.appendChild(copyOf("turn"));
  turn.querySelector(".question").textContent = turn.question = question;
  return turn;
}

function fail(turn, why) {
  turn.querySelector(".reply").replaceChildren(copyOf("failure"));
  turn.querySelector(".error p").textContent = turn.failure = why;
}

// Yield the server's events, which come as one JSON object a line.
async function* eventsFor(question, signal) {
  const body = JSON.stringify({ question, history });
  const response = await fetch(`/turn?scope=${scope}`, { method: "POST", body, signal });
  if (!response.ok) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function follow(turn, signal) {
  const draft = turn.querySelector(".draft");
  for await (const event of eventsFor(turn.question, signal)) {
    if (event.type === "progress") turn.querySelector(".progress").textContent = event.message;
    if (event.type === "draft") draft.lastChild.append(event.text);
    if (event.type === "withdrawn") draft.lastChild.replaceChildren();
    draft.hidden = !draft.lastChild.textContent;
    if (event.type === "error") throw new Error(event.message);
    if (event.type === "reply") return event;
  }
  throw new Error("The server stopped before it had answered.");
}

async function ask(question) {
  const turn = add(question);
  const { signal } = (stopping = new AbortController());
  turn.setAttribute("aria-busy", "true");
  turn.scrollIntoView();
  save();
  const slow = setTimeout(() => (turn.querySelector(".slow").hidden = false), SLOW_MS);
  try {
    const reply = await follow(turn, signal);
    turn.querySelector(".reply").innerHTML = turn.html = reply.html; // escaped by the server's templates
    history = reply.history;
    document.querySelector("#down").replaceChildren();
  } catch (error) {
    fail(turn, signal.aborted ? "You stopped it." : error instanceof TypeError ? UNREACHABLE : error.message);
  }
  clearTimeout(slow);
  turn.removeAttribute("aria-busy");
  // The page stays where it is being read, and offers the way down.
  const unseen = turn.querySelector(".reply").getBoundingClientRect().top > form.getBoundingClientRect().top;
  hint.replaceChildren(unseen ? copyOf("ready") : "");
  if (signal.reason !== "left") save();
}

function objection(question) {
  const [length, most] = [[...question].length, Number(turns.dataset.longest)];
  if (busy()) return "The last question is still being answered. Wait for it, or press Stop.";
  if (!length) return "Type a question first.";
  if (length > most) return `That is ${length.toLocaleString("en")} characters, and the limit is ${most.toLocaleString("en")}. Shorten it.`;
  return "";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  box.focus();
  if ((hint.textContent = objection(box.value.trim()))) return;
  ask(box.value.trim());
  form.reset();
  sessionStorage.removeItem("typed");
});

box.addEventListener("input", () => {
  hint.replaceChildren();
  sessionStorage.setItem("typed", box.value);
});

box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

turns.addEventListener("click", ({ target }) => {
  if (target.matches(".stop")) stopping.abort();
  if (!target.matches(".retry")) return;
  const turn = target.closest(".turn");
  if ((hint.textContent = objection(turn.question))) return;
  turn.remove();
  ask(turn.question);
  box.focus();
});

hint.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  turns.lastElementChild.scrollIntoView();
  hint.replaceChildren();
});

document.querySelector("#afresh").addEventListener("click", () => {
  stopping?.abort();
  turns.replaceChildren();
  history = [];
  save();
  box.focus();
});

// Leaving cuts the request off, which is no sign that the server is down.
window.addEventListener("beforeunload", () => stopping?.abort("left"));
