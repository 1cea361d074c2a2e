// What every tab shares: keys, citations that open their passage, and a server that may be down.

export const UNREACHABLE = "The server can’t be reached. Start selfrag serve again, then try again.";

// An element with data-key="r" is pressed by that key, unless the person is typing.
// On a page with a text box, that takes Esc first: a question may well start with "2".
let escaped = false;
let pressing;
document.addEventListener("keydown", (event) => {
  const box = document.querySelector("textarea");
  if (event.key === "Escape") {
    escaped = true;
    box?.blur();
  }
  if (event.key.length > 1 || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === " " && event.target !== box) return; // it presses a button, or scrolls
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (box && !(control && escaped && event.target !== box)) {
    escaped = false;
    box.focus();
  } else if (control && !event.repeat) {
    event.preventDefault();
    // A letter that another key follows at once was the start of a word, and presses nothing.
    pressing = setTimeout(() => control.click(), 250);
  }
});
document.addEventListener("keydown", (event) => event.repeat || clearTimeout(pressing), true);
document.addEventListener("pointerdown", () => (escaped = false));
document.addEventListener("focusin", () => (escaped = false));

document.addEventListener("click", (event) => {
  const citation = event.target.closest('.prose a[href^="#"]');
  if (!citation) return;
  event.preventDefault();
  const number = document.getElementById(citation.hash.slice(1));
  const source = number.closest("details");
  source.open = true;
  const quote = source.querySelector(`mark[data-number="${number.textContent}"]`) ?? source.querySelector("mark") ?? number;
  quote.tabIndex = -1;
  quote.focus();
  showQuote(source);
});

// A long passage scrolls. When it opens, start it at its quote, with room above for a table's header.
function showQuote(source) {
  const quote = source.querySelector("mark:focus") ?? source.querySelector("mark");
  const passage = quote?.closest(".passage");
  const above = 48 + (quote?.closest("table")?.tHead.offsetHeight ?? 0);
  if (passage) passage.scrollTop += quote.getBoundingClientRect().top - passage.getBoundingClientRect().top - above;
}
document.addEventListener("toggle", ({ target }) => target.matches(".source") && showQuote(target), true);
document.querySelectorAll(".source[open]").forEach(showQuote);

// A whole document opens at the heading that its link names.
const letters = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const wanted = letters(new URLSearchParams(`name=${location.hash}`).get("name"));
const headings = [...document.querySelectorAll(".document :is(h1, h2, h3, h4, h5, h6)")];
if (wanted) headings.find((heading) => letters(heading.textContent) === wanted)?.scrollIntoView();

// With the server down, the browser's own error page would take this one's place. So ask first.
async function reach(address, method) {
  const response = await fetch(address, { method }).catch(() => null);
  document.querySelector("#down").textContent = response ? "" : UNREACHABLE;
  return response;
}
document.addEventListener("click", async (event) => {
  const link = event.target.closest('a[href^="/"]:not([target])');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (await reach("/static/icon.svg", "HEAD")) location.assign(link.href);
});
document.addEventListener("submit", async (event) => {
  if (event.defaultPrevented) return;
  event.preventDefault();
  event.target.action = event.submitter.getAttribute("formaction") ?? event.target.action;
  if (await reach("/static/icon.svg", "HEAD")) event.target.submit();
});

// While the server is at work, a page has [data-pending]. Fetch it again until that has gone.
async function refresh() {
  const text = await (await reach(location.href, "GET"))?.text();
  const page = text && new DOMParser().parseFromString(text, "text/html");
  if (!page || page.querySelector("[data-pending]")) setTimeout(refresh, 300);
  else if (page.querySelector("#verdict")) location.reload(); // its buttons need their script
  else document.querySelector("main").replaceWith(page.querySelector("main"));
}
if (document.querySelector("[data-pending]")) refresh();
