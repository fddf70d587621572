const ROWS_PER_PAGE = 50;

// Filters, sorts and pages the children of `container` by their data attributes.
function initList(container, form) {
  const { words, risk, sort } = form.elements;
  const facets = [...form.querySelectorAll("select:not([name=sort])")];
  const getValues = ({ element }, name) =>
    name === "mark" ? (element.dataset.mark ?? "no-evidence").split(" ") : [element.dataset[name] ?? ""];
  const rows = [...container.children].map((element) => ({ element }));
  const foldText = (text) => removeDiacritics(text).toLowerCase();
  const getText = (row) =>
    (row.text ??= foldText([...(row.element.cells ?? [row.element])].map((cell) => cell.textContent).join(" ")));

  const compareText = new Intl.Collator("en", { numeric: true }).compare;
  const getSortKey = (row, name) => {
    const link = row.element.querySelector("a");
    if (name === "id") return link.textContent;
    if (name === "title") return (row.element.cells?.[1] ?? link.nextSibling).textContent.trim();
    const options = [...(form.elements[name]?.options ?? [])];
    return `${options.findIndex((option) => option.value === getValues(row, name)[0])}`;
  };
  // The rows are written newest first, and ties stay in that order.
  const orders = new Map([["", rows]]);
  const getSortedRows = (order) => {
    if (!orders.has(order)) {
      const [name, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
      const keyedRows = name === "date" ? [] : rows.map((row) => [getSortKey(row, name), row]);
      keyedRows.sort(([a], [b]) => sign * compareText(a, b));
      orders.set(order, name === "date" ? rows.toReversed() : keyedRows.map(([, row]) => row));
    }
    return orders.get(order);
  };

  const headers = [...document.querySelectorAll("th[data-sort]")];
  const getDirection = (name) =>
    ({ [name]: "ascending", [`-${name}`]: "descending" })[sort.value || "-date"] ?? null;
  for (const header of headers)
    header.addEventListener("click", () => {
      const name = header.dataset.sort;
      const order = getDirection(name) === "ascending" ? `-${name}` : name;
      sort.value = order === "-date" ? "" : order;
      sort.dispatchEvent(new Event("input", { bubbles: true }));
    });

  bindFormToUrl(form, (page) => {
    const terms = foldText(words.value).split(/\s+/).filter(Boolean);
    const candidates = getSortedRows(sort.value).filter(
      (row) => (!risk.checked || "risk" in row.element.dataset) && terms.every((term) => getText(row).includes(term)),
    );
    const filterByFacets = (selects) =>
      selects.reduce(
        (matches, { name, value }) => (value ? matches.filter((row) => getValues(row, name).includes(value)) : matches),
        candidates,
      );
    for (const facet of facets) {
      const matches = filterByFacets(facets.filter((otherFacet) => otherFacet !== facet));
      showOptionCounts(facet, matches.flatMap((row) => getValues(row, facet.name)));
    }
    const matches = filterByFacets(facets);
    const { pageItems, range, links } = paginateItems(matches, page, ROWS_PER_PAGE);
    container.replaceChildren(...pageItems.map((row) => row.element));
    getElement("pager").replaceChildren(...links);
    const isFiltered = matches.length < rows.length;
    getElement("shown").value = isFiltered ? `${range} found among ${formatNumber(rows.length)}` : `${range} shown`;
    for (const header of headers) header.ariaSort = getDirection(header.dataset.sort);
  });
  container.classList.add("ready");
}

// A list's page runs this script before its body is parsed, so that the full list is never laid out.
document.documentElement.classList.add("has-script");
addEventListener("DOMContentLoaded", () => getElement("rows") && initList(getElement("rows"), getElement("filters")));
