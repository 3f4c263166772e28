// @ts-check
// The flame graph. It draws only the rows in sight and the frames wider than half a pixel.

const ROW = 20;

/** @typedef {{frame: Frame, x: number, width: number}} Box */

class Flame {
  /**
   * @param {Profile} profile
   * @param {HTMLElement} scroller
   * @param {(frame: Frame) => string} colourOf
   */
  constructor(profile, scroller, colourOf) {
    this.profile = profile;
    this.scroller = scroller;
    this.canvas = /** @type {HTMLCanvasElement} */ (scroller.firstElementChild);
    this.spacer = /** @type {HTMLElement} */ (scroller.lastElementChild);
    this.colourOf = colourOf;
    this.zoomed = profile.root;
    /** @type {Frame | null} */
    this.selected = null;
    /** @type {Box[][]} by depth, from left to right */
    this.rows = [];
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = frame;
    this.layOut();
  }

  layOut() {
    const width = this.scroller.clientWidth;
    const scale = width / (this.zoomed.total || 1);
    this.rows = [];
    for (let /** @type {Frame | null} */ frame = this.zoomed; frame; frame = frame.parent) {
      this.rows[frame.depth] = [{ frame, x: 0, width }];
    }
    for (let depth = this.zoomed.depth; this.rows[depth]; depth++) {
      for (const box of this.rows[depth]) {
        let x = box.x;
        for (const frame of this.profile.childrenOf(box.frame)) {
          if (frame.total * scale < 0.5) break;
          (this.rows[depth + 1] ??= []).push({ frame, x, width: frame.total * scale });
          x += frame.total * scale;
        }
      }
    }
    this.spacer.style.height = `${Math.max(0, this.rows.length * ROW - this.scroller.clientHeight)}px`;
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.canvas.style.cssText = `width: ${width}px; height: ${height}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const ink = getComputedStyle(this.scroller).color;
    for (let depth = Math.floor(scrollTop / ROW); depth * ROW < scrollTop + height; depth++) {
      pen.globalAlpha = depth < this.zoomed.depth ? 0.5 : 1;
      for (const box of this.rows[depth] ?? []) this.drawBox(pen, box, depth * ROW - scrollTop, ink);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Box} box @param {number} y @param {string} ink */
  drawBox(pen, { frame, x, width }, y, ink) {
    pen.fillStyle = this.colourOf(frame);
    pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
    pen.fillStyle = pen.strokeStyle = ink;
    if (frame === this.selected) pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW - 2);
    if (width < 28) return;
    const share = width > 160 ? percent(frame.total, this.profile.root.total) : "";
    const shareWidth = pen.measureText(share).width;
    const name = this.profile.names[frame.name].replace(/_\[[ijk]\]$/, "");
    pen.fillText(fit(pen, name, width - 14 - shareWidth), x + 5, y + ROW / 2);
    pen.globalAlpha *= 0.65;
    pen.fillText(share, x + width - shareWidth - 6, y + ROW / 2);
    pen.globalAlpha /= 0.65;
  }

  /** @param {MouseEvent} event */
  frameAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW)] ?? [];
    return row.find((box) => event.offsetX >= box.x && event.offsetX < box.x + box.width)?.frame;
  }

  /**
   * The frame that an arrow key leads to.
   * @param {string} key
   */
  neighbour(key) {
    const from = this.selected ?? this.zoomed;
    const row = this.rows[from.depth] ?? [];
    const index = row.findIndex((box) => box.frame === from);
    if (key === "ArrowUp") return from.parent;
    if (key === "ArrowDown") return this.profile.childrenOf(from)[0];
    return row[index + (key === "ArrowLeft" ? -1 : 1)]?.frame;
  }

  /**
   * Zooms and scrolls as far as it takes to show the frame.
   * @param {Frame} frame
   */
  select(frame) {
    this.selected = frame;
    if (!this.rows[frame.depth]?.some((box) => box.frame === frame)) this.zoom(frame);
    const { scroller } = this;
    const top = frame.depth * ROW;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + 3 * ROW - scroller.clientHeight), top);
    this.draw();
  }
}

/**
 * A long name first loses its template arguments, then its outer scopes, then its end.
 * @param {CanvasRenderingContext2D} pen @param {string} name @param {number} room
 */
function fit(pen, name, room) {
  /** @param {string} text */
  const fits = (text) => text.length * 3 < room && pen.measureText(text).width <= room;
  if (fits(name)) return name;
  let depth = 0;
  const bare = name.includes("operator") ? name : name.replace(/[^<>]+|[<>]/g, (part) => {
    depth += part === "<" ? 1 : part === ">" ? -1 : 0;
    return depth > 0 || part === ">" ? "" : part;
  }) || name;
  const scopes = bare.split("::");
  while (scopes.length > 1 && !fits(scopes.join("::"))) scopes.shift();
  let text = scopes.join("::");
  if (fits(text)) return text;
  text = text.slice(0, Math.floor(room / 5));
  while (text && !fits(`${text}…`)) text = text.slice(0, -1);
  return text && `${text}…`;
}
