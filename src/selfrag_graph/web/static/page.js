// What every tab shares: keys, and citations that open their passage.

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
  const quote = document.getElementById(citation.hash.slice(1));
  quote.closest("details").open = true;
  quote.focus();
});

// A long passage scrolls. When it opens, start it at its quote.
function showQuote(source) {
  const quote = source.querySelector("mark:focus") ?? source.querySelector("mark");
  if (quote) quote.parentElement.scrollTop = quote.offsetTop - 60;
}
document.addEventListener("toggle", (event) => showQuote(event.target), true);
document.querySelectorAll(".source[open]").forEach(showQuote);
