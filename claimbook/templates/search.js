// search_index.py describes the index. The modules that write it have the next three constants too.
const OFFSET_CODE = 58;
const MIN_MARKER = 0x100;
const HITS_PER_FILE = 16;
const HITS_PER_PAGE = 20;
const MAX_PREFIX_SHARDS = 8;
const MAX_QUERY_WORDS = 100;
const [BM25_K1, BM25_B] = [1.2, 0.75];
const CJK = "\\u3040-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7af\\u{20000}-\\u{3ffff}";
const TOKEN = new RegExp(`((?:(?=[\\p{L}\\p{N}])[${CJK}])+)|(?:(?![${CJK}])[\\p{L}\\p{N}])+`, "gu");

const LETTER_VARIANTS = { ς: "σ", æ: "ae", œ: "oe", "\xad": "" };
const normalizeText = (text) => removeDiacritics(text.toLowerCase().replace(/[ςæœ\xad]/g, (letter) => LETTER_VARIANTS[letter]));
// Yields only tokens that search_segment.py indexes for the same text.
const tokenizeText = (text) =>
  [...normalizeText(text).toLowerCase().matchAll(TOKEN)].flatMap(([token, isCjk]) => {
    const characters = [...token];
    return isCjk && characters.length > 1 ? characters.slice(1).map((next, index) => characters[index] + next) : token;
  });

const searchData = new Map();
const scriptRequests = new Map();

// Called by each script in search/.
function addSearchData(stem, version, content) {
  searchData.set(stem, { version, content });
}

// Resolves to the content of a script of the index. One that failed is requested again next time.
function loadSearchData(stem, version) {
  if (!scriptRequests.has(stem)) {
    const script = createElement("script", { src: `search/${stem}.js?${version}` });
    const request = new Promise((resolve) => (script.onload = script.onerror = resolve)).then(() => {
      script.remove();
      if (searchData.get(stem)?.version === version) return searchData.get(stem).content;
      scriptRequests.delete(stem);
      throw new Error(`search/${stem}.js ${searchData.has(stem) ? "is from another build" : "could not be loaded"}`);
    });
    scriptRequests.set(stem, request);
    document.head.append(script);
  }
  return scriptRequests.get(stem);
}

// Orders strings by code point, as Python does.
function compareTerms(a, b) {
  let index = 0;
  while (index < a.length && a[index] === b[index]) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}

class SearchIndex {
  constructor({ version, content: { blocks, shards, stopWords } }) {
    Object.assign(this, { version, shards, stopWords, entriesByMarker: new Map(), entries: [] });
    for (const [marker, block, lengths] of blocks) {
      const kind = block.split("_")[0].toUpperCase();
      const entries = lengths.map((length, offset) => ({ block, kind, offset, length }));
      this.entriesByMarker.set(marker, entries);
      this.entries.push(...entries.filter((entry) => entry.length));
    }
    this.entries.forEach((entry, position) => (entry.position = position));
    this.kinds = new Set(this.entries.map((entry) => entry.kind));
    this.meanLength = this.entries.reduce((sum, entry) => sum + entry.length, 0) / this.entries.length;
  }

  findShardIndex(term) {
    return Math.max(this.shards.findLastIndex(([firstTerm]) => compareTerms(firstTerm, term) <= 0), 0);
  }

  async loadShard(index) {
    return index in this.shards ? loadSearchData(`terms_${this.shards[index][1]}`, this.version) : {};
  }

  // Resolves to the weighted frequency of `terms` in each entry that has one of them.
  async findTerms(...terms) {
    const frequencies = new Map();
    const shards = await Promise.all(terms.map((term) => this.loadShard(this.findShardIndex(term))));
    const postings = terms.map((term, index) => (Object.hasOwn(shards[index], term) ? shards[index][term] : ""));
    let entries;
    for (const [, character, weight] of postings.join("").matchAll(/(\D)(\d*)/gu)) {
      const code = character.codePointAt(0);
      const entry = code < MIN_MARKER && entries[code - OFFSET_CODE];
      if (!entry) entries = this.entriesByMarker.get(character);
      else if (entry.length) frequencies.set(entry, (frequencies.get(entry) ?? 0) + Number(weight || 1));
    }
    return frequencies;
  }

  async findPrefix(prefix) {
    const [first, last] = [this.findShardIndex(prefix), this.findShardIndex(`${prefix}\u{10ffff}`)];
    if (last - first >= MAX_PREFIX_SHARDS) throw new RangeError(`Too many words start with “${prefix}”: type more letters.`);
    const shards = await Promise.all(Array.from({ length: last - first + 1 }, (_, index) => this.loadShard(first + index)));
    const keys = shards.flatMap(Object.keys).filter((key) => key.startsWith(prefix));
    return this.findTerms(...new Set(keys.map((key) => key.split(" ").at(-1))));
  }

  // A token that no entry has is a prefix, as while it is being typed.
  async findToken(token) {
    const frequencies = await this.findTerms(stemWord(token));
    return frequencies.size ? frequencies : this.findPrefix(token);
  }

  // Returns the id of the entry that `word` names, in lower case, or undefined.
  parseId(word) {
    const [, kind, serial] = word.toLowerCase().match(/^([a-z]+)-(\d+|tmp[a-z0-9]{5})(?:\.c\d+)?$/) ?? [];
    if (this.kinds.has(kind?.toUpperCase())) return `${kind}-${serial.replace(/^0+/, "").padStart(3, "0")}`;
  }

  // An entry has a word such as "GPT-2" if it has all of its tokens.
  async findWord(word) {
    const id = this.parseId(word);
    const findAt = (token, index, { length }) => {
      if (id) return this.findTerms(stemWord(token));
      return word.endsWith("*") && index === length - 1 ? this.findPrefix(token) : this.findToken(token);
    };
    const [first, ...others] = await Promise.all(tokenizeText(id ?? word).map(findAt));
    const frequencies = [...first].map(([entry, count]) => [entry, Math.min(count, ...others.map((other) => other.get(entry) ?? 0))]);
    return frequencies.filter(([, count]) => count);
  }

  // Splits "low-rank" but not an id, and drops stop words if there are other words.
  splitQuery(query) {
    const splitWord = (word) => (this.parseId(word) ? word : word.split(/(?<=\p{L}{2})[-–—/,](?=\p{L}{2})/u));
    const parts = query.toLowerCase().replace(/(?<=\p{L})['’]s\b/gu, "").split(/[\s"“”]+/).flatMap(splitWord);
    const words = [...new Set(parts)].filter((word) => tokenizeText(word).length);
    if (words.length > MAX_QUERY_WORDS) throw new RangeError(`A query has at most ${MAX_QUERY_WORDS} words.`);
    const isStopWord = (word) => !word.endsWith("*") && tokenizeText(word).every((token) => this.stopWords.includes(token));
    return words.every(isStopWord) ? words : words.filter((word) => !isStopWord(word));
  }

  // Resolves to the entries with any word of `query`: the one that it names, those with all of its
  // words, and then the others, each by descending BM25 score.
  async findEntries(query) {
    const [words, id] = [this.splitQuery(query), this.parseId(query.trim())];
    const [named, ...matches] = await Promise.all([id ? this.findTerms(`=${id}`) : new Map(), ...words.map((word) => this.findWord(word))]);
    const hits = new Map();
    for (const frequencies of matches) {
      const weight = Math.max(Math.log((this.entries.length - frequencies.length + 0.5) / (frequencies.length + 0.5)), 1e-6);
      for (const [entry, count] of frequencies) {
        if (!hits.has(entry)) hits.set(entry, { entry, score: 0, wordCount: 0 });
        const saturation = BM25_K1 * (1 - BM25_B + (BM25_B * entry.length) / this.meanLength);
        hits.get(entry).score += (weight * count) / (count + saturation);
        hits.get(entry).wordCount++;
      }
    }
    const getTier = ({ entry, wordCount }) => named.has(entry) + (wordCount === words.length);
    return [...hits.values()]
      .sort((a, b) => getTier(b) - getTier(a) || b.score - a.score || a.entry.position - b.entry.position)
      .map(({ entry, wordCount }) => ({ ...entry, isPartial: wordCount < words.length }));
  }

  async createHitElement({ block, offset, isPartial }) {
    const stem = `hits_${block}_${Math.floor(offset / HITS_PER_FILE)}`;
    const hit = (await loadSearchData(stem, this.version))[offset];
    if (!hit) throw new Error(`search/${stem}.js is from another build`);
    const [id, title, status, warning, date, excerpt] = hit;
    const facts = [warning.startsWith(status) ? "" : status, isPartial ? "has only some of the words" : ""];
    return createElement(
      "li",
      {},
      createElement("a", { href: `${id}.html` }, id),
      ` ${title} `,
      createElement("span", { className: "quiet" }, facts.filter(Boolean).join(" · ")),
      warning && createElement("span", { className: "flag" }, warning),
      " ",
      createElement("time", {}, date),
      createElement("div", { className: "quiet" }, excerpt),
    );
  }
}

function initSearch(container, form) {
  const { q: queryInput, kind: kindSelect } = form.elements;
  const index = searchData.has("index") && new SearchIndex(searchData.get("index"));
  kindSelect?.append(...[...(index.kinds ?? [])].map((kind) => new Option(kind)));
  let latestRequest;
  const computeResults = async (page) => {
    if (!index) throw new Error("search/index.js could not be loaded");
    const entries = await index.findEntries(queryInput.value);
    const matches = entries.filter(({ kind }) => !kindSelect?.value || kind === kindSelect.value);
    const { pageItems, range, links } = paginateItems(matches, page, HITS_PER_PAGE);
    const fullCount = matches.filter((entry) => !entry.isPartial).length;
    const detail = fullCount < matches.length ? `, ${formatNumber(fullCount)} with all the words` : "";
    const elements = await Promise.all(pageItems.map((entry) => index.createHitElement(entry)));
    return { entries, elements, links, message: queryInput.value.trim() && `${range} found${detail}` };
  };
  const describeError = (error) => ({
    message: error instanceof RangeError ? error.message : `The search failed: ${error.message}. Reload the page.`,
  });
  bindFormToUrl(form, async (page) => {
    const request = (latestRequest = computeResults(page).catch(describeError));
    container.ariaBusy = "true";
    const { entries = [], elements = [], links = [], message } = await request;
    if (request !== latestRequest) return;
    if (kindSelect) showOptionCounts(kindSelect, entries.map((entry) => entry.kind));
    container.replaceChildren(...elements);
    getElement("pager")?.replaceChildren(...links);
    getElement("shown").value = message;
    container.ariaBusy = "false";
  });
  if (!queryInput.value) queryInput.focus();
}

// The manifest is a deferred script too, so it has run by then.
if (getElement("hits"))
  addEventListener("DOMContentLoaded", () => initSearch(getElement("hits"), getElement("filters") ?? document.querySelector("form")));
