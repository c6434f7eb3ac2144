// Runs before a page's own script, uses the page as a person would, and tells the frame around it what went wrong.
(() => {
  const result = { faults: [], sorts: 0, filters: 0, views: 0, links: 0 };
  const check = (holds, fault) => holds || result.faults.push(fault);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const shown = (selector, root) => all(selector, root).filter((element) => element.checkVisibility());
  addEventListener("error", (event) => check(false, `error: ${event.message ?? event.target.outerHTML}`), true);
  addEventListener("securitypolicyviolation", (event) => check(false, `policy: ${event.blockedURI}`));

  function sort(button) {
    const heading = button.parentElement, isNumber = heading.classList.contains("number");
    const cells = () => all("tbody tr", heading.closest("table")).map((row) => row.cells[heading.cellIndex]);
    const compare = (a, b) =>
      isNumber ? (a.dataset.value ?? a.textContent) - (b.dataset.value ?? b.textContent) : a.textContent.localeCompare(b.textContent);
    for (const order of isNumber ? ["descending", "ascending"] : ["ascending", "descending"]) {
      button.click();
      const sign = order === "ascending" ? 1 : -1;
      const isSorted = cells().every((cell, at, column) => at === 0 || sign * compare(column[at - 1], cell) <= 0);
      check(isSorted && heading.getAttribute("aria-sort") === order, `sort: ${button.textContent} ${order}`);
    }
    result.sorts++;
  }

  function type(input, text) {
    input.value = text;
    input.dispatchEvent(new Event("input"));
    return shown("tbody tr", input.parentElement);
  }

  function filter(input) {
    const rows = type(input, ""), name = rows[0].querySelector(".name").textContent;
    const found = type(input, name.toUpperCase());
    check(found.includes(rows[0]) && found.length < rows.length, `filter: ${name}`);
    check(input.nextElementSibling.value === `${found.length} of ${rows.length} rows`, "filter: the count");
    check(type(input, "no-row-has-this").length === 0, "filter: no match");
    check(type(input, "").length === rows.length, "filter: cleared");
    result.filters++;
  }

  function useWhatIsShown() {
    const { scrollWidth, clientWidth } = document.documentElement;
    check(clientWidth <= 360 && scrollWidth <= clientWidth, `overflow: ${scrollWidth} in ${clientWidth}`);
    shown("th button").forEach(sort);
    shown("input").forEach(filter);
  }

  function usePage() {
    for (const tab of all("nav button")) {
      tab.click();
      const views = shown('[id^="view-"]').map((view) => view.id), pressed = all('nav [aria-pressed="true"]');
      check(`${views}` === tab.getAttribute("aria-controls") && pressed.length === 1 && pressed[0] === tab, `view: ${tab.textContent}`);
      useWhatIsShown();
      result.views++;
    }
    if (!result.views) useWhatIsShown();

    const target = (link) => document.getElementById(link.getAttribute("href").slice(1));
    for (const link of all('[href^="#"]')) check(target(link), `link: ${link.getAttribute("href")}`);
    for (const finding of all(".finding")) {
      const link = finding.querySelector("a");
      type(document.querySelector("input"), "no-row-has-this");
      link.click();
      check(target(link).checkVisibility(), `link: ${link.hash} stays filtered out`);
      result.links++;
    }

    const background = () => getComputedStyle(document.body).backgroundColor, before = background();
    document.getElementById("theme").click();
    check(background() !== before, "theme: no change");

    for (const element of all('[src], [action], [href]:not([href^="#"], [href^="data:"])')) check(false, `outside: ${element.outerHTML}`);
    for (const request of performance.getEntriesByType("resource")) check(false, `request: ${request.name}`);
  }

  addEventListener("load", () => {
    // Violations are reported in a later task.
    setTimeout(() => parent.postMessage(result, "*"), 100);
    usePage();
  });
})();
