// What every tab shares: keys, and citations that open their passage.

// An element with data-key="r" is pressed by that key, unless the person is typing.
document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // A key held down must not mark answers that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  control.click();
});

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
