// @ts-check
"use strict";
// The profile: read from the page's blocks (see html.c), and summed in the ways that views need.

/** A node of the tree. `base` counts are the earlier profile's, in a comparison. */
class Frame {
  /** @param {number} name @param {Frame | null} parent */
  constructor(name, parent) {
    this.name = name;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.self = 0;
    this.total = 0;
    this.baseSelf = 0;
    this.baseTotal = 0;
    /** @type {Frame[] | null} null while a bottom-up frame has not been opened */
    this.children = [];
    this.isSorted = false;
    /** @type {[Frame, Frame][] | null} bottom up: each leaf whose stack passes here, and its frame here */
    this.stacks = null;
  }
}

class Profile {
  /** @param {string[]} blocks */
  constructor(blocks) {
    this.names = ["all"];
    this.root = new Frame(0, null);
    /** Parents come before their children. */
    this.frames = [this.root];
    /** @type {string[]} */
    this.notes = [];
    this.event = "";
    this.clockNs = 0;
    this.isComparison = false;
    this.noise = 0;
    /** @type {Map<string, number>} */
    this.numbers = new Map();
    /** @type {Map<Frame, Map<number, Frame>> | null} only several blocks can repeat a path */
    this.edges = blocks.length > 1 ? new Map() : null;
    for (const block of blocks) this.read(block);
    for (let i = this.frames.length - 1; i >= 0; i--) {
      const frame = this.frames[i];
      frame.total += frame.self;
      frame.baseTotal += frame.baseSelf;
      if (frame.parent) {
        frame.parent.total += frame.total;
        frame.parent.baseTotal += frame.baseTotal;
      }
    }
  }

  /** @param {string} text */
  nameNumber(text) {
    if (!this.edges) return this.names.push(text) - 1;
    if (!this.numbers.has(text)) this.numbers.set(text, this.names.push(text) - 1);
    return this.numbers.get(text) ?? 0;
  }

  /** @param {Frame} parent @param {number} name */
  child(parent, name) {
    const known = this.edges?.get(parent)?.get(name);
    if (known) return known;
    const frame = new Frame(name, parent);
    parent.children?.push(frame);
    this.frames.push(frame);
    this.edges?.set(parent, (this.edges.get(parent) ?? new Map()).set(name, frame));
    return frame;
  }

  /** @param {string} block */
  read(block) {
    /** @type {number[]} */
    const names = [];
    const path = [this.root];
    for (const line of block.split("\n")) {
      if (line[0] >= "0" && line[0] <= "9") {
        const [depth, name, count, base] = line.split(" ");
        const frame = (path[+depth + 1] = this.child(path[+depth], names[+name]));
        frame.self += +count;
        frame.baseSelf += +(base ?? 0);
        this.isComparison = base !== undefined;
        continue;
      }
      const text = line.slice(1).replaceAll("\t", "<");
      if (line[0] === ":") names.push(this.nameNumber(text));
      if (line[0] === "#") this.notes.push(text);
      if (line[0] === "~") this.noise = +text;
      if (line[0] === "=") {
        this.clockNs = parseInt(text);
        this.event = text.slice(text.indexOf(" ") + 1);
      }
    }
  }

  /** By name. A stack counts once for a total, however often it holds the function. */
  flatten() {
    const rows = this.names.map((_, name) => new Frame(name, null));
    const entered = new Uint32Array(rows.length);
    /** @type {(Frame | number)[]} a number leaves a frame of that name */
    const work = [...(this.root.children ?? [])];
    for (let next; (next = work.pop()) !== undefined; ) {
      if (typeof next === "number") {
        entered[next]--;
        continue;
      }
      const row = rows[next.name];
      row.self += next.self;
      row.baseSelf += next.baseSelf;
      if (entered[next.name]++ === 0) {
        row.total += next.total;
        row.baseTotal += next.baseTotal;
      }
      work.push(next.name);
      for (const child of next.children ?? []) work.push(child);
    }
    return rows.filter((row) => row.total || row.baseTotal);
  }

  /**
   * The outermost frames with a matching name, so that no stack counts twice.
   * @param {boolean[]} matches
   */
  matching(matches) {
    const found = [];
    const work = [...(this.root.children ?? [])];
    for (let frame; (frame = work.pop()); ) {
      if (matches[frame.name]) found.push(frame);
      else for (const child of frame.children ?? []) work.push(child);
    }
    return found;
  }

  /** The tree with each stack turned round. It can be far larger, so it is built as it is seen. */
  invert() {
    const root = new Frame(0, null);
    root.total = this.root.total;
    root.baseTotal = this.root.baseTotal;
    root.children = null;
    root.stacks = this.frames.filter((frame) => frame.self || frame.baseSelf).map((leaf) => [leaf, leaf]);
    return root;
  }

  /**
   * Widest first.
   * @param {Frame} frame @returns {Frame[]}
   */
  childrenOf(frame) {
    frame.children ??= callersOf(frame);
    if (!frame.isSorted) frame.children.sort((a, b) => b.total - a.total || a.name - b.name);
    frame.isSorted = true;
    return frame.children;
  }
}

/**
 * Opens a bottom-up frame.
 * @param {Frame} frame
 */
function callersOf(frame) {
  /** @type {Map<number, Frame>} */
  const callers = new Map();
  for (const [leaf, here] of frame.stacks ?? []) {
    const next = frame.parent ? here.parent : here;
    if (!next?.parent) continue;
    const caller = callers.get(next.name) ?? new Frame(next.name, frame);
    callers.set(next.name, caller);
    caller.children = null;
    caller.total += leaf.self;
    caller.baseTotal += leaf.baseSelf;
    (caller.stacks ??= []).push([leaf, next]);
  }
  frame.stacks = null;
  return [...callers.values()];
}

/**
 * What each mark of missing knowledge means.
 * @type {Record<string, string>}
 */
const GAPS = {
  "[truncated]": "outer frames could not be found",
  "[lost]": "the kernel dropped these samples",
  "[throttled]": "the kernel paused sampling",
  "[unsampled]": "no sample covers this time",
  "[kernel]": "in the kernel, without its frames",
  "[off CPU]": "off the CPU at an unknown place",
  "[unknown]": "an address in no mapping",
  "[too many stacks]": "past the cap on distinct stacks",
};

/**
 * Each kind of frame, with its hue and saturation.
 * @type {Record<string, [number, number]>}
 */
const KINDS = {
  code: [24, 85], inlined: [178, 48], kernel: [268, 55], JIT: [112, 46], waiting: [212, 70],
  thread: [220, 10], missing: [0, 0],
};

/** @param {string} name @param {boolean} isThread */
function kindOf(name, isThread) {
  if (name.endsWith("_[k]") || name === "[kernel]") return "kernel";
  if (name.endsWith("_[i]")) return "inlined";
  if (name.endsWith("_[j]")) return "JIT";
  if (name === "[blocked]" || name === "[waiting for CPU]") return "waiting";
  return Object.hasOwn(GAPS, name) ? "missing" : isThread ? "thread" : "code";
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return `${share.toFixed(share && Math.abs(share) < 0.1 ? 2 : 1)}%`;
}

/** @param {Profile} profile @param {number} count */
function amount(profile, count) {
  const ms = (count * profile.clockNs) / 1e6;
  if (!profile.clockNs) return count.toLocaleString("en", { maximumFractionDigits: 2 });
  return ms >= 1000 ? `${(ms / 1000).toLocaleString("en", { maximumFractionDigits: 2 })} s` : `${+ms.toPrecision(3)} ms`;
}

/**
 * Whether a share has changed by more than chance would, as `selfprof diff` judges it.
 * @param {Profile} profile @param {number} now @param {number} change
 */
function isRealChange(profile, now, change) {
  const all = profile.root.total;
  const mean = (now - change / 2) / all;
  return Math.abs(change / all) > Math.sqrt(Math.max(mean * (1 - mean), 0) * profile.noise) + 1e-9;
}
