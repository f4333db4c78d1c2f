// What every page can ask for with a data attribute.

// <button data-copy> copies the element before it.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection().selectAllChildren(source);
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

// <form data-confirm="Question?"> asks first.
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// <div data-reload-at="URL"> marks the answer to a POST that a reload must not send again.
const answer = document.querySelector("[data-reload-at]");
if (answer) history.replaceState(null, "", answer.dataset.reloadAt);

// <div data-load="URL"> is filled in once the page is shown. A browser has six connections to
// a host, so slow parts must not take them all.
const waiting = [...document.querySelectorAll("[data-load]")];

async function loadParts() {
  for (let part; (part = waiting.shift()); ) {
    const response = await fetch(part.dataset.load, { redirect: "error" }).catch(() => null);
    if (response?.ok) part.innerHTML = await response.text();
    else part.textContent = "This could not be loaded. Reload the page to try again.";
    part.removeAttribute("aria-busy");
  }
}

Array.from({ length: 4 }, loadParts);
