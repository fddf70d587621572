// Keeps the tooltip of a quoted number or a citation inside the window, and closes it on Escape.
{
  const ANCHOR_SELECTOR = ".quoted, a[title]";
  const MARGIN = 8;
  const MAX_WIDTH = 420;

  // The tooltip opens towards the larger part of the window, and scrolls if it is still too tall.
  const positionTooltip = (anchor) => {
    const { clientWidth, clientHeight } = document.documentElement;
    const { left, top, bottom } = anchor.getBoundingClientRect();
    const width = Math.min(MAX_WIDTH, clientWidth - 2 * MARGIN);
    const isBelow = clientHeight - bottom >= top;
    const properties = {
      left: `${Math.max(MARGIN, Math.min(left, clientWidth - width - MARGIN))}px`,
      top: isBelow ? `${bottom}px` : "auto",
      bottom: isBelow ? "auto" : `${clientHeight - top}px`,
      width: `${width}px`,
      height: `${(isBelow ? clientHeight - bottom : top) - MARGIN}px`,
    };
    for (const [name, value] of Object.entries(properties))
      anchor.style.setProperty(`--tip-${name}`, value);
    anchor.classList.add("positioned");
  };

  const openTooltip = ({ type, target, relatedTarget }) => {
    const anchor = target.closest?.(ANCHOR_SELECTOR);
    if (!anchor || (type === "pointerover" && anchor.contains(relatedTarget))) return;
    anchor.classList.remove("dismissed");
    positionTooltip(anchor);
  };

  const listOpenAnchors = () =>
    document.querySelectorAll(`:is(${ANCHOR_SELECTOR}):is(:hover, :focus-within)`);

  for (const type of ["pointerover", "pointerdown", "focusin"]) addEventListener(type, openTooltip);
  for (const type of ["scroll", "resize"])
    addEventListener(type, () => listOpenAnchors().forEach(positionTooltip), true);
  addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    for (const anchor of listOpenAnchors()) {
      if (anchor.contains(document.activeElement)) anchor.focus(); // not on a hidden link
      anchor.classList.add("dismissed");
    }
  });
}
