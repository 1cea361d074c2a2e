// A mark is one deliberate act on the answer in view. So the buttons and their keys work only once
// the answer has been there for a moment, and not while someone is typing words.

const buttons = document.querySelectorAll("#verdict button");
let timer;

function enable(on) {
  for (const button of buttons) {
    button.disabled = !on;
    if (on) button.dataset.key = button.getAttribute("aria-keyshortcuts");
    else delete button.dataset.key;
  }
}

function holdOff(milliseconds) {
  enable(false);
  clearTimeout(timer);
  timer = setTimeout(enable, milliseconds, true);
}

// This includes a page that the Back button brings out of the browser's cache.
window.addEventListener("pageshow", () => holdOff(600));

let lastKey = -Infinity;
document.addEventListener(
  "keydown",
  (event) => {
    if (!/^\S$/u.test(event.key) || event.repeat || event.ctrlKey || event.metaKey) return;
    const marks = document.querySelector(`#verdict [data-key="${CSS.escape(event.key.toLowerCase())}"]`);
    if (!marks || event.timeStamp - lastKey < 250) holdOff(1000);
    lastKey = event.timeStamp;
  },
  true,
);

// The second half of a double click, however slow, was meant for the answer before.
for (const button of buttons) {
  button.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
}
