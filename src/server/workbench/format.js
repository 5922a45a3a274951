// Values as a person reads them.

/** Three decimals, or three digits of a small number. @param {number} number */
export const brief = (number) => String(Number(Math.abs(number) < 0.1 ? number.toPrecision(3) : number.toFixed(3)));

export const signed = (number) => (number > 0 ? "+" : "") + brief(number);

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const abridge = (text, most) => (text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text);

/** Text without quotes, and anything else as JSON. */
export const plain = (value) => (typeof value === "string" && value ? value : JSON.stringify(value));

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} seconds Since 1970. The caller chooses them, so they may lie beyond any date. */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? String(seconds ?? "") : DATE.format(date);
}

/** A choice, and those of the policies that it went on to ask. */
export const choicePath = ({ choice, then }) => (choice ?? "nothing") + (then ? ` › ${choicePath(then)}` : "");

/** The fields of an option's data in which others that share its id differ from it. */
function differences(data, all) {
  const text = (option, key) => JSON.stringify(Object.hasOwn(option ?? {}, key) ? option[key] : undefined);
  const keys = Object.keys(data ?? {}).filter((key) => all.some((it) => text(it.option, key) !== text(data, key)));
  return keys.map((key) => `${key}: ${abridge(plain(data[key]), 40)}`).join(", ");
}

/** Each option's id. Options that share one also show what differs, or else a number. @param {any[]} ranking */
export function optionLabels(ranking) {
  const byId = Map.groupBy(ranking, (it) => it.id);
  const labels = ranking.map(({ id, option }) => {
    const detail = differences(option, byId.get(id));
    return detail ? `${id} (${detail})` : id;
  });
  const places = Map.groupBy(labels.keys(), (at) => labels[at]);
  return labels.map((label, at) => (places.get(label).length > 1 ? `${label} #${places.get(label).indexOf(at) + 1}` : label));
}
