// @ts-check
// Ties the page together: its header, search, keys and colours.

class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.view = "";
    /** @type {boolean[] | null} by name, during a search */
    this.matches = null;
    /** @type {Frame[]} */
    this.found = [];
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.threads = new Set(profile.childrenOf(profile.root).map((frame) => frame.name)).add(0);
    this.kinds = profile.names.map((name, index) => kindOf(name, this.threads.has(index)));
    /** @type {Frame | null} */
    this.inverted = null;
    const rows = profile.flatten();
    this.flame = new Flame(profile, byId("scroller"), (frame) => this.colourOf(frame));
    this.table = new Table(profile, rows, (row) => this.colourOf(row), (name) => this.pick(name));
    this.drawHeader(rows);
    this.listen();
  }

  get isDark() {
    return document.documentElement.dataset.theme === "dark";
  }

  /** @param {number} hue @param {number} saturation @param {number} strength from 0 to 1 */
  tint(hue, saturation, strength) {
    return this.isDark
      ? `hsl(${hue} ${saturation * 0.7}% ${22 + 18 * strength}%)`
      : `hsl(${hue} ${saturation}% ${90 - 22 * strength}%)`;
  }

  /** @param {Frame} frame */
  colourOf(frame) {
    if (this.matches) return this.matches[frame.name] ? this.tint(312, 90, 1) : this.tint(0, 0, 0);
    if (this.profile.isComparison) {
      const change = frame.total - frame.baseTotal;
      const strength = Math.min(1, (2 * Math.abs(change)) / Math.max(frame.total, frame.baseTotal));
      return isRealChange(this.profile, frame.total, change) ? this.tint(change > 0 ? 4 : 216, 90, 0.2 + 0.8 * strength) : this.tint(0, 0, 0.1);
    }
    // A function has the same colour wherever it appears, and neighbours seldom do.
    let hash = 0;
    for (const letter of this.profile.names[frame.name].slice(-24)) hash = (hash * 31 + letter.charCodeAt(0)) % 1009;
    const kind = this.kinds[frame.name];
    const [hue, saturation] = KINDS[kind];
    return this.tint(hue + (kind === "code" ? (hash % 29) - 10 : 0), saturation, 0.5 + (hash % 7) / 16);
  }

  /** @param {Frame[]} rows */
  drawHeader(rows) {
    const { profile } = this;
    const total = profile.root.total;
    const threads = profile.childrenOf(profile.root);
    const title = threads.length ? profile.names[threads[0].name] : "No samples";
    document.title = `${title} – selfprof`;
    byId("title").textContent = title;
    const count = total.toLocaleString("en");
    add(byId("title"), "small", profile.clockNs ? `${amount(profile, total)} of ${profile.event} time, ${count} samples` : `${count} ${profile.event || "samples"}`);
    this.drawNotes();
    for (const row of rows.filter((row) => Object.hasOwn(GAPS, profile.names[row.name]) && row.total)) {
      const name = profile.names[row.name];
      add(byId("missing"), "button", `${percent(row.total, total)} ${name}: ${GAPS[name]}`).onclick = () => this.pick(name);
    }
  }

  /** A tree of processes has a line for each, and the busiest comes first. */
  drawNotes() {
    /** @param {string} note */
    const samples = (note) => +(/: (\d+) samples/.exec(note)?.[1] ?? 0);
    const [first, ...others] = [...this.profile.notes].sort((a, b) => samples(b) - samples(a));
    byId("summary").textContent = first;
    byId("notes").append(others.join("\n"));
    byId("notes").hidden = !first;
    byId("notes").toggleAttribute("open", others.length < 3);
    byId("summary").style.listStyle = others.length ? "" : "none";
  }

  drawLegend() {
    const present = new Set(this.kinds);
    /** @type {[string, [number, number]][]} */
    const entries = this.profile.isComparison
      ? [["grew", [4, 90]], ["shrank", [216, 90]], ["within noise", [0, 0]]]
      : Object.entries(KINDS).filter(([kind]) => present.has(/** @type {any} */ (kind)));
    byId("legend").replaceChildren();
    for (const [kind, [hue, saturation]] of entries) {
      add(byId("legend"), "i").style.background = this.tint(hue, saturation, 0.7);
      byId("legend").append(kind);
    }
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { profile } = this;
    const all = profile.root.total;
    const parts = [`${percent(frame.total, all)} (${amount(profile, frame.total)})`];
    if (this.view === "flame") parts.push(`self ${percent(frame.self, all)}`);
    if (frame.parent) parts.push(`${percent(frame.total, frame.parent.total)} of the frame above`);
    if (profile.isComparison) parts.push(`was ${percent(frame.baseTotal, all)}`);
    return parts.join(" · ");
  }

  /** @param {Frame | null | undefined} frame */
  select(frame) {
    if (!frame) return;
    this.flame.select(frame);
    byId("status").textContent = `${this.describe(frame)} · ${this.profile.names[frame.name]}`;
  }

  /** The address keeps the view and the search, so that a link can show them. */
  remember() {
    const state = new URLSearchParams({ view: this.view, search: this.search.value });
    history.replaceState(null, "", `#${state}`);
  }

  /** @param {string} view */
  show(view) {
    this.view = view;
    for (const button of document.querySelectorAll("nav button")) {
      button.setAttribute("aria-pressed", `${button.getAttribute("data-view") === view}`);
    }
    byId("scroller").hidden = view === "table";
    byId("sheet").hidden = view !== "table";
    byId("status").textContent = "";
    this.flame.selected = null;
    this.flame.zoomed = view === "bottom" ? (this.inverted ??= this.profile.invert()) : this.profile.root;
    this.redraw();
  }

  redraw() {
    if (this.view === "table") this.table.draw();
    else this.flame.layOut();
    this.drawLegend();
    this.remember();
  }

  /** Plain text ignores case. /text/ is a regular expression, and "text" a whole name. */
  find() {
    const query = this.search.value;
    const lower = query.toLowerCase();
    /** @type {(name: string) => boolean} */
    let test = (name) => name.toLowerCase().includes(lower);
    if (/^".*"$/.test(query)) test = (name) => name === query.slice(1, -1);
    try {
      const pattern = /^\/.+\/$/.test(query) && new RegExp(query.slice(1, -1));
      if (pattern) test = (name) => pattern.test(name);
    } catch {
      // Half-typed, so it is taken as plain text.
    }
    this.table.matches = this.matches = query ? this.profile.names.map((name, index) => index > 0 && test(name)) : null;
    this.found = this.matches ? this.profile.matching(this.matches).sort((a, b) => b.total - a.total) : [];
    const sum = this.found.reduce((total, frame) => total + frame.total, 0);
    byId("matched").textContent = query && `${percent(sum, this.profile.root.total)} matched`;
    this.redraw();
  }

  /** @param {string} name */
  pick(name) {
    this.search.value = `"${name}"`;
    this.find();
    this.nextMatch();
  }

  nextMatch() {
    const index = this.found.findIndex((frame) => frame === this.flame.selected);
    if (this.view !== "flame") this.show("flame");
    this.select(this.found[(index + 1) % this.found.length]);
  }

  /** @param {boolean} isDark */
  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    if (this.view) this.redraw();
  }

  /** First the zoom, then the search. */
  reset() {
    if (this.flame.zoomed.parent && this.view !== "table") return this.show(this.view);
    this.search.value = "";
    this.find();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { flame } = this;
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target === this.search) {
      if (event.key === "Enter" && this.view === "flame") this.nextMatch();
      if (event.key === "Enter" || event.key === "Escape") this.search.blur();
      return;
    }
    /** @type {Record<string, () => unknown>} */
    const actions = {
      "/": () => this.search.select(), n: () => this.nextMatch(), t: () => this.setTheme(!this.isDark),
      1: () => this.show("flame"), 2: () => this.show("bottom"), 3: () => this.show("table"), Escape: () => this.reset(),
    };
    if (this.view !== "table" && event.key.startsWith("Arrow")) {
      target.blur();
      actions[event.key] = () => this.select(flame.neighbour(event.key));
    }
    if (this.view !== "table" && !target.closest("button, tr")) {
      actions.Enter = () => flame.zoom(flame.selected ?? flame.zoomed);
      actions.Backspace = () => flame.zoom(flame.zoomed.parent ?? flame.zoomed);
    }
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const frame = this.flame.frameAt(event);
    const tip = byId("tip");
    tip.hidden = !frame;
    this.flame.canvas.style.cursor = frame ? "pointer" : "";
    if (!frame) return;
    tip.replaceChildren();
    add(tip, "b", this.profile.names[frame.name]);
    tip.append(this.describe(frame));
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    const fitsBelow = event.clientY + 24 + tip.offsetHeight < innerHeight;
    tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - tip.offsetHeight - 8}px`;
  }

  listen() {
    const { flame } = this;
    for (const button of document.querySelectorAll("nav button")) {
      button.addEventListener("click", () => this.show(button.getAttribute("data-view") ?? "flame"));
    }
    byId("theme").onclick = () => this.setTheme(!this.isDark);
    this.search.oninput = () => this.find();
    document.onkeydown = (event) => this.onKey(event);
    flame.scroller.onscroll = () => flame.draw();
    flame.canvas.onmousemove = (event) => this.onHover(event);
    flame.canvas.onmouseleave = () => (byId("tip").hidden = true);
    flame.canvas.onclick = (event) => {
      const frame = flame.frameAt(event);
      if (frame) flame.zoom(frame);
      this.select(frame);
    };
    new ResizeObserver(() => this.view !== "table" && flame.layOut()).observe(flame.scroller);
  }
}

document.addEventListener("DOMContentLoaded", () => {
  const blocks = document.querySelectorAll('script[type="text/x-selfprof"]');
  const page = new Page(new Profile([...blocks].map((block) => block.textContent ?? "")));
  const state = new URLSearchParams(location.hash.slice(1));
  const view = state.get("view") ?? "";
  page.setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  page.search.value = state.get("search") ?? "";
  page.show(["bottom", "table"].includes(view) ? view : "flame");
  if (page.search.value) page.find();
});
