// Keeps the checklist's count and cost true while boxes are ticked.

document.addEventListener("DOMContentLoaded", () => {
  const list = document.querySelector(".checklist");
  const readOnly = document.getElementById("id_read_only");
  if (!list || !readOnly) return;

  function update() {
    const boxes = [...list.querySelectorAll("input")];
    const offered = boxes.filter(
      (box) => box.checked && !(readOnly.checked && "needsWriting" in box.dataset),
    );
    boxes.forEach((box) => box.parentElement.classList.toggle("withheld", !offered.includes(box)));
    const tokens = offered.reduce((sum, box) => sum + Number(box.dataset.tokens), 0);
    list.querySelector("[data-offered]").textContent = offered.length;
    list.querySelector("[data-cost]").textContent = tokens.toLocaleString("en");
  }

  list.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-family]")) return;
    const boxes = [...target.closest("[role=group]").querySelectorAll("input:enabled")];
    const on = !boxes.every((box) => box.checked);
    boxes.forEach((box) => (box.checked = on));
    update();
  });
  readOnly.form.addEventListener("change", update);
  // Going back restores the boxes without a change event.
  addEventListener("pageshow", update);
});
