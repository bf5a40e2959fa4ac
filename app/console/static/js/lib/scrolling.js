// Keeps the right place in view while content grows, until the person takes over.

import { scrollByScript } from "./steadiness.js";

const CONTEXT_PX = 120;
const NEAR_END_PX = 8;
const THE_END = () => null;

/** `keep(find)` holds the element that `find` gives near the top, or shows the end while it gives none. */
export function scrollFollower(scroller, content, signal) {
  let find = null;
  let seen = {};
  const place = () => ({ top: scroller.scrollTop, height: scroller.scrollHeight });

  function adjust() {
    const target = find?.();
    const offset = target && target.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
    const top = target ? scroller.scrollTop + offset - CONTEXT_PX : scroller.scrollHeight;
    if (find) scrollByScript(() => (scroller.scrollTop = top));
    seen = place();
  }

  scroller.addEventListener("scroll", () => {
    const { top, height } = place();
    // When the height has changed too, it was the browser that scrolled, not the person.
    if (top !== seen.top && height === seen.height) {
      find = height - top - scroller.clientHeight < NEAR_END_PX ? THE_END : null;
    }
    seen = { top, height };
  });
  content.addEventListener("click", ({ target }) => target.closest("summary, button") && (find = null), true);
  const observer = new ResizeObserver(adjust);
  observer.observe(content);
  signal.addEventListener("abort", () => observer.disconnect());

  return {
    keep(wanted) {
      find = wanted;
      adjust();
    },
  };
}
