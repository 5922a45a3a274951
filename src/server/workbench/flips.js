// The changes of one field that would alter a choice.

import { h } from "./dom.js";
import { pathOf } from "./json.js";

/** @param {{field: string, value: any, change: string, choice: string | null}[]} flips */
export function flipList(flips, apply) {
  if (!flips.length) return h("p.soft", {}, "The search found no change of one field that does it.");
  return h("div.flips", {}, flips.map(({ field, value, change, choice }) => {
    // The first click of a double click puts the opposite flip under the pointer.
    const onclick = (event) => void (event.detail <= 1 && apply(pathOf(field), value));
    const isOpenBound = typeof value === "number" && !change.endsWith(` ${value}`);
    return h("button.flip", { title: "Try this change", onclick },
      h("span", {}, h("code", {}, change), isOpenBound && h("span.soft", {}, `, such as ${value}`)), " ",
      h("span", {}, h("span.soft", {}, "gives "), h("b", {}, choice ?? "nothing")));
  }));
}
