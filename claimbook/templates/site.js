"use strict";

const getElement = (id) => document.getElementById(id);
const formatNumber = (number) => number.toLocaleString("en");
const removeDiacritics = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").normalize("NFC");

// A string child becomes text, never markup.
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Keeps the form's values and the page number in the URL, and calls `render` when they change.
function bindFormToUrl(form, render) {
  const controls = [...form.elements].filter((control) => control.name);
  let isTyping = false;
  const readUrl = () => {
    const parameters = new URLSearchParams(location.search);
    for (const control of controls) {
      const value = parameters.get(control.name) ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value);
      else if (control.value !== value) control.value = value;
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    render(Math.max(parseInt(parameters.get("page")) || 1, 1));
  };
  form.addEventListener("input", ({ target }) => {
    const query = `${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
    // Consecutive keystrokes are one step of the history.
    const method = isTyping && target.type === "search" ? "replaceState" : "pushState";
    isTyping = target.type === "search";
    history[method](null, "", query ? `?${query}` : location.pathname);
    render(1);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    isTyping = false;
  });
  getElement("pager")?.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    isTyping = false;
    history.pushState(null, "", link.href);
    readUrl();
    getElement("shown").focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  addEventListener("popstate", () => {
    isTyping = false;
    readUrl();
  });
  readUrl();
}

// Returns the items of a page, with a text such as "51–100 of 120" and the pager's elements.
function paginateItems(items, requestedPage, pageSize) {
  const pageCount = Math.max(Math.ceil(items.length / pageSize), 1);
  const page = Math.min(requestedPage, pageCount);
  const [start, end] = [(page - 1) * pageSize, Math.min(page * pageSize, items.length)];
  const createLink = (number, text, properties) => {
    const parameters = new URLSearchParams(location.search);
    parameters.set("page", number);
    return createElement("a", { href: `?${parameters}`, ...properties }, text);
  };
  const numbers = [...new Set([1, page - 1, page, page + 1, pageCount])].filter((number) => number >= 1 && number <= pageCount);
  const links = numbers.flatMap((number, index) => [
    ...(number - numbers[index - 1] > 1 ? ["…"] : []),
    createLink(number, number, { ariaCurrent: number === page ? "page" : null }),
  ]);
  if (page > 1) links.unshift(createLink(page - 1, "←", { ariaLabel: "Previous page" }));
  if (page < pageCount) links.push(createLink(page + 1, "→", { ariaLabel: "Next page" }));
  const total = formatNumber(items.length);
  return {
    pageItems: items.slice(start, end),
    range: pageCount > 1 ? `${formatNumber(start + 1)}–${formatNumber(end)} of ${total}` : total,
    links: pageCount > 1 ? links : [],
  };
}

// Shows in each option of `select` how many of `values` it matches.
function showOptionCounts(select, values) {
  const groups = Map.groupBy(values, (value) => value);
  for (const option of select.options)
    if (option.value) option.label = `${option.text} (${formatNumber(groups.get(option.value)?.length ?? 0)})`;
}

{% include "entry.js" %}

{% include "lists.js" %}

{% include "stemmer.js" %}

{% include "search.js" %}
