// Small charts made of plain elements, so that they follow the theme and the window's width.

import { empty, h } from "./dom.js";

/** Stacked columns, one a day. `series` is a list of `{name, values}`, and `format` words a value. */
export function dayChart(days, series, format, advice) {
  const totals = days.map((_, index) => series.reduce((sum, { values }) => sum + values[index], 0));
  const highest = Math.max(...totals);
  if (!highest) return empty("Nothing yet", advice);
  const column = (day, index) => {
    const title = [day, ...series.map(({ name, values }) => `${name}: ${format(values[index])}`)].join("\n");
    const parts = series.map(({ values }, place) =>
      h(`i.series-${place % 4}`, { style: { height: `${(100 * values[index]) / highest}%` } }),
    );
    return h(".column", { title }, parts);
  };
  const summary = `From ${days[0]} to ${days.at(-1)}. The highest is ${format(highest)}.`;
  return h(
    "figure.chart",
    h(".axis", h("span", format(highest))),
    h(".columns", { role: "img", "aria-label": summary }, days.map(column)),
    h(".axis", h("span", days[0]), h("span", "today")),
    h(
      "figcaption.legend",
      series.map(({ name }, place) => h("span", h(`i.series-${place % 4}`), name)),
    ),
  );
}

/** Labelled rows, each with a bar for its share of the largest. */
export function ranking(entries, format) {
  const highest = Math.max(1, ...entries.map(([, value]) => value));
  const row = ([label, value]) =>
    h("li", h("i", { style: { width: `${(100 * value) / highest}%` } }), h("span", label), h("b", format(value)));
  return h("ol.ranking", entries.map(row));
}
