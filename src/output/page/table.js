// @ts-check
// The table of functions.

const SHOWN_ROWS = 1000;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Text always goes in as text.
 * @param {Element} parent @param {string} tag
 */
function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

/** @typedef {{title: string, key: (row: Frame) => number, kind: "share" | "amount" | "change"}} Column */

class Table {
  /**
   * @param {Profile} profile
   * @param {Frame[]} rows
   * @param {(row: Frame) => string} colourOf
   * @param {(name: string) => void} onPick
   */
  constructor(profile, rows, colourOf, onPick) {
    this.profile = profile;
    this.rows = rows;
    this.colourOf = colourOf;
    this.onPick = onPick;
    /** @type {Column[]} */
    this.columns = [
      { title: "Self %", key: (row) => row.self, kind: "share" },
      profile.isComparison
        ? { title: "Self change", key: (row) => row.self - row.baseSelf, kind: "change" }
        : { title: "Self", key: (row) => row.self, kind: "amount" },
      { title: "Total %", key: (row) => row.total, kind: "share" },
      profile.isComparison
        ? { title: "Total change", key: (row) => row.total - row.baseTotal, kind: "change" }
        : { title: "Total", key: (row) => row.total, kind: "amount" },
    ];
    /** Past the last column is the name. */
    this.sortedBy = profile.isComparison ? 1 : 0;
    this.direction = -1;
    /** @type {boolean[] | null} */
    this.matches = null;
    [...this.columns.map((column) => column.title), "Function"].forEach((title, index) => {
      add(add(byId("columns"), "th"), "button", title).onclick = () => {
        this.direction = index === this.sortedBy ? -this.direction : index < this.columns.length ? -1 : 1;
        this.sortedBy = index;
        this.draw();
      };
    });
  }

  draw() {
    const { names } = this.profile;
    const key = this.columns[this.sortedBy]?.key;
    const rows = this.rows.filter((row) => this.matches?.[row.name] ?? true);
    rows.sort((a, b) => this.direction * (key ? key(a) - key(b) : names[a.name] < names[b.name] ? -1 : 1) || b.total - a.total);
    [...byId("columns").children].forEach((heading, index) => {
      heading.setAttribute("aria-sort", index !== this.sortedBy ? "none" : this.direction < 0 ? "descending" : "ascending");
    });
    byId("rows").replaceChildren();
    for (const row of rows.slice(0, SHOWN_ROWS)) this.drawRow(row);
    byId("more").textContent = rows.length > SHOWN_ROWS ? `${rows.length - SHOWN_ROWS} more; search or sort to see them.` : "";
  }

  /** @param {Frame} row */
  drawRow(row) {
    const name = this.profile.names[row.name];
    const line = add(byId("rows"), "tr");
    this.columns.forEach(({ key, kind }, index) => {
      const share = percent(key(row), this.profile.root.total);
      const cell = add(line, "td", kind === "amount" ? amount(this.profile, key(row)) : (kind === "change" && key(row) > 0 ? "+" : "") + share);
      cell.className = kind !== "change" ? kind : !isRealChange(this.profile, this.columns[index - 1].key(row), key(row)) ? "" : key(row) > 0 ? "more" : "less";
      cell.style.setProperty("--share", share);
    });
    const cell = add(line, "td");
    add(cell, "i").style.background = this.colourOf(row);
    cell.append((cell.title = name));
    line.tabIndex = 0;
    line.onclick = () => this.onPick(name);
    line.onkeydown = (event) => event.key === "Enter" && line.click();
  }
}
