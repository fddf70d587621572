"""Measure a rendered site's search and its table of claims in Chromium, from disk."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import Browser, sync_playwright

# Each key is timed until its results are laid out, including the shards that it loads.
_TYPING_SCRIPT = """async ([selector, text]) => {
  const [field, times] = [document.querySelector(selector), []];
  for (let end = 1; end <= text.length; end++) {
    const startTime = performance.now();
    field.value = text.slice(0, end);
    field.dispatchEvent(new Event("input", {bubbles: true}));
    while (document.querySelector("[aria-busy=true]")) await new Promise((r) => setTimeout(r));
    document.body.offsetHeight;
    times.push(performance.now() - startTime);
  }
  return times;
}"""
_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_QUERIES = (
    "the",
    "NOTE-100",
    "inter*",
    "unique information",
    "does a language model have a linear representation of truth",
    "what is the evidence that results in one model also hold in other larger systems and theories",
)


@contextmanager
def launch_browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=executable, args=_OFFLINE_FLAGS)


def measure_first_queries(browser: Browser, site_directory: Path) -> None:
    """Print the uncompressed size of all that a new tab loads to answer each query."""
    for query in _QUERIES:
        with browser.new_page() as page:
            urls = []
            page.on("request", lambda request, urls=urls: urls.append(request.url))
            page.goto(f"{(site_directory / 'search.html').as_uri()}?q={quote(query)}")
            page.wait_for_selector("#hits[aria-busy=false]", state="attached")
            size = sum(Path.from_uri(url.partition("?")[0]).stat().st_size for url in urls)
            print(f"  {size / 1000:4.0f} kB for {query!r}: {page.inner_text('#shown')}", flush=True)


def measure_keystrokes(browser: Browser, site_directory: Path) -> None:
    """Print the load time and the slowest keystroke of the search page and the claims table."""
    with browser.new_page() as page:
        for name, selector in (("search", "[name=q]"), ("claims", "#words")):
            start_time = time.perf_counter()
            page.goto((site_directory / f"{name}.html").as_uri())
            load_seconds = time.perf_counter() - start_time
            max_ms = max(page.evaluate(_TYPING_SCRIPT, [selector, "the damped basin"]))
            result_count = page.inner_text("#shown")
            print(
                f"  {name}.html: loads in {load_seconds:.1f} s, "
                f"slowest key {max_ms:.0f} ms, {result_count}"
            )
