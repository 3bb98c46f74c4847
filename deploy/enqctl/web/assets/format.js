// Numbers and times, for people.

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;

export const count = numberFormat({});
export const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = numberFormat({ style: "percent", maximumFractionDigits: 1 });
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const spaced = (name) => name.replaceAll("_", " ");

export function duration(seconds) {
  const units = [[2 * 86400, 86400, "d"], [2 * 3600, 3600, "h"], [120, 60, "min"], [0, 1, "s"]];
  const [, size, unit] = units.find(([from]) => seconds >= from);
  return `${Math.floor(seconds / size)} ${unit}`;
}

// In the browser's time zone, with the date unless it is today.
export function clock(unixMs) {
  const time = new Date(unixMs);
  const isToday = time.toDateString() === new Date().toDateString();
  const date = isToday ? "" : `${time.toLocaleDateString("en-GB", { dateStyle: "medium" })} `;
  return date + time.toLocaleTimeString("en-GB");
}
