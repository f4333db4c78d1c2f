// Fills each <div data-preview="URL"> with what the form, as it is now, would do.

document.addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("endpoint_form");
  if (!form) return;

  function loader(part) {
    const output = part.lastElementChild;
    let latest = 0;
    async function load() {
      const mine = ++latest;
      output.setAttribute("aria-busy", "true");
      if (!output.textContent) output.textContent = "Asking the cluster…";
      const request = { method: "POST", body: new FormData(form), redirect: "error" };
      const response = await fetch(part.dataset.preview, request).catch(() => null);
      const html = response?.ok && (await response.text());
      if (mine !== latest) return;
      if (html) output.innerHTML = html;
      else output.textContent = "This could not be loaded. Try again, or reload the page.";
      output.removeAttribute("aria-busy");
    }
    function clear() {
      latest++;
      output.replaceChildren();
      output.removeAttribute("aria-busy");
    }
    part.querySelector("button").addEventListener("click", load);
    return { load, clear };
  }

  const scopePart = document.getElementById("scope-preview");
  const maskPart = document.getElementById("mask-preview");
  const scope = loader(scopePart);
  const masks = maskPart && loader(maskPart);
  const scoped = form.elements.scoped;
  let timer;

  form.addEventListener("input", ({ target: { name, value } }) => {
    // Records are read only on request, so an effect that is out of date is taken away.
    if (/^(masking_rules-|patterns_|scoped$|cluster$)/.test(name)) {
      masks?.clear();
      document.getElementById("saved-masks")?.remove();
    }
    if (!/^(patterns_|scoped$|cluster$)/.test(name)) return;
    if (name.startsWith("patterns_") && value.trim()) scoped.checked = true;
    clearTimeout(timer);
    if (name === "cluster" && !scoped.checked) scope.clear();
    else timer = setTimeout(scope.load, 700);
  });
  if (scoped ? scoped.checked : form.querySelector(".scope td code")) scope.load();
});
