// A click on a heading sorts by its cells' data-value. Empty cells stay last in both directions.
for (const button of document.querySelectorAll("table.sortable th button")) {
  button.addEventListener("click", () => {
    const heading = button.closest("th");
    const body = heading.closest("table").tBodies[0];
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    const compare = heading.classList.contains("number")
      ? (a, b) => a - b
      : (a, b) => a.localeCompare(b, "en", { numeric: true });
    const valueOf = (row) => row.cells[heading.cellIndex].dataset.value;

    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [valueOf(first), valueOf(second)];
      return a === "" || b === "" ? (a === "") - (b === "") : direction * compare(a, b);
    });
    body.append(...rows);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction === 1 ? "ascending" : "descending";
  });
}
