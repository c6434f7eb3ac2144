"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

document.getElementById("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});

for (const button of all("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement, table = heading.closest("table"), body = table.tBodies[0];
    const isNumber = heading.classList.contains("number"), before = heading.getAttribute("aria-sort");
    const descends = before ? before === "ascending" : isNumber;
    const key = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
    const compare = (a, b) => (isNumber ? a - b : a.localeCompare(b));
    const rows = [...body.rows].map((row) => [key(row), row]).sort(([a], [b]) => (descends ? compare(b, a) : compare(a, b)));
    for (const [, row] of rows) body.append(row);
    for (const other of all("th", table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  });
}

for (const input of all(".filterable input")) {
  const rows = all("tbody tr", input.parentElement);
  const count = () => {
    const shown = rows.filter((row) => !row.hidden).length;
    input.nextElementSibling.value = `${shown < rows.length ? `${shown} of ` : ""}${rows.length} ${rows.length === 1 ? "row" : "rows"}`;
  };
  const filter = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count();
  };
  count();
  input.addEventListener("input", filter);
  // A link must be able to reach a row that the filter hides.
  for (const link of all('a[href^="#e"]')) link.addEventListener("click", () => input.value && ((input.value = ""), filter()));
}

for (const tab of all("nav button")) {
  tab.addEventListener("click", () => {
    for (const other of all("nav button")) {
      other.setAttribute("aria-pressed", other === tab);
      document.getElementById(other.getAttribute("aria-controls")).hidden = other !== tab;
    }
  });
}
