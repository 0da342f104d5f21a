// The explorer's tables of functions and of lines. One description serves the page and the CSV.

import { addressWith, find, make, setting } from "./dom.js";
import { amount, displayName, percent, signedAmount } from "./words.js";

/**
 * @typedef {import("./calls.js").Sums} Sums
 * @typedef {{package: string, name: string, file: string, line: number, self: number, total: number, url: string | null}} Line
 * @typedef {{lines: Line[], commit: string | null}} Lines
 * @typedef {{key: string, title: string, isChange?: boolean, isNarrow?: boolean}} Column
 *   Only the columns that are `isNarrow` show beside a flame graph.
 * @typedef {{texts: string[], values: Record<string, number>, isChosen: boolean, cell: () => (Node | string)[]}} TableRow
 * @typedef {{headings: string[], columns: Column[], rows: TableRow[], unit: string, whole: number}} Table
 */

const MAX_TABLE_ROWS = 500;

/** @type {Column[]} The first is the default order. */
export const COST_COLUMNS = [
  { key: "self", title: "Self", isNarrow: true },
  { key: "total", title: "Total", isNarrow: true },
];
/** @type {Column[]} */
export const FUNCTION_COLUMNS = [...COST_COLUMNS, { key: "charged", title: "Charged" }];
/** @type {Column[]} */
export const DIFF_COLUMNS = [
  { key: "selfChange", title: "Own change", isChange: true, isNarrow: true },
  { key: "totalBefore", title: "Before" },
  { key: "total", title: "After" },
  { key: "change", title: "Change", isChange: true, isNarrow: true },
];

/** @param {Sums} sums */
export const withChanges = (sums) => ({
  ...sums,
  selfChange: sums.self - sums.selfBefore,
  change: sums.total - sums.totalBefore,
});

/**
 * A function's name, which leads to `address` if there is one.
 * @param {import("./calls.js").TreeFunction} own @param {string | undefined} address
 */
export function functionName(own, address) {
  return address
    ? make("a", { href: address, title: own.name }, displayName(own))
    : make("span", { title: own.name }, displayName(own));
}

/**
 * Sorts the table's rows in place by the column that the address names, and shows the first of them.
 * @param {Table} table @param {boolean} isNarrow
 * @returns {number} How many rows are left out.
 */
export function showTable(table, isNarrow) {
  const { headings, rows } = table;
  const columns = table.columns.filter((column) => column.isNarrow || !isNarrow);
  const order = table.columns.find(({ key }) => key === (setting("by") || setting("sort"))) ?? columns[0];
  rows.sort((a, b) => b.values[order.key] - a.values[order.key]);

  const heading = (/** @type {Column} */ column) => {
    const link = make("a", { href: addressWith({ by: column.key }), className: "setting" }, column.title);
    return make("th", { className: "figure", ariaSort: column === order ? "descending" : null }, link);
  };
  find("#table thead", HTMLElement).replaceChildren(
    make("tr", {}, make("th", {}, headings[0]), ...columns.map(heading)),
  );
  const shown = rows.filter((row, rank) => rank < MAX_TABLE_ROWS || row.isChosen);
  const tableRow = (/** @type {TableRow} */ row) =>
    make(
      "tr",
      { className: row.isChosen ? "chosen" : "" },
      make("td", { className: "name" }, ...row.cell()),
      ...columns.map((column) => figureCell(table, column, row.values[column.key], isNarrow)),
    );
  find("#table tbody", HTMLElement).replaceChildren(...shown.map(tableRow));
  return rows.length - shown.length;
}

/** @param {Table} table @param {Column} column @param {number} value @param {boolean} isNarrow */
function figureCell({ unit, whole }, { isChange }, value, isNarrow) {
  const cell = make("td", { className: "figure" }, (isChange ? signedAmount : amount)(value, unit));
  if (isChange) {
    // A change too small to matter is mostly the error of sampling, and gets no colour.
    if (Math.abs(value) >= whole / 100) cell.classList.add(value > 0 ? "bad" : "good");
    return cell;
  }
  cell.classList.add("gauge");
  cell.style.setProperty("--share", percent(value, whole));
  if (!isNarrow) cell.append(make("span", { className: "faint beside-bar wide" }, percent(value, whole)));
  return cell;
}
