// A click on a heading sorts the table by that column; a second click reverses it.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, columnIndex) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const compareRows = ({ cells: { [columnIndex]: a } }, { cells: { [columnIndex]: b } }) =>
        "value" in a.dataset
          ? a.dataset.value - b.dataset.value
          : a.textContent.trim().localeCompare(b.textContent.trim(), undefined, { numeric: true });
      table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => direction * compareRows(a, b)));
    });
  });
}
