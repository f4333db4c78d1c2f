// Reads the columns that shapes.py describes. A column's reader makes the value at a place.
// This must be evaluated before the lockdown.
(() => {
  "use strict";

  const compile = Function;
  let attached;
  const unpacked = (Numbers, [start, end]) => new Numbers(attached.slice(start, end));

  // A view of the batch's bytes costs a twentieth of a copy, but its buffer holds other records.
  // So a script that names the buffer gets copies, and one that computes the name is stopped.
  let wantsBuffers = false;
  const batchBuffers = new WeakSet();
  const views = Object.getPrototypeOf(Uint8Array.prototype);
  const { buffer, byteOffset, length, subarray } = Object.getOwnPropertyDescriptors(views);
  const isOfBatch = (view) => batchBuffers.has(buffer.get.call(view));
  for (const [name, { get }] of Object.entries({ buffer, byteOffset })) {
    Object.defineProperty(views, name, {
      get() {
        if (isOfBatch(this)) throw new TypeError(`write .${name} as it is spelt`);
        return get.call(this);
      },
    });
  }
  // It would hand the buffer to whatever `constructor` a script has put on the view.
  views.subarray = function (start, end) {
    const own = ({ get }) => get.call(this);
    const view = isOfBatch(this) ? new Uint8Array(own(buffer), own(byteOffset), own(length)) : this;
    return subarray.value.call(view, start, end);
  };

  // A literal is several times as fast as setting members by name. A schema's text enters it quoted.
  const literals = new Map();
  const literal = (names) => {
    // Unless it is in brackets, "__proto__" would set the prototype.
    const spelt = (name) => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
    const source = names.map((name, n) => `${spelt(name)}: members[${n}](i)`).join();
    if (!literals.has(source)) literals.set(source, compile("members", `return (i) => ({${source}})`));
    return literals.get(source);
  };

  // Going through a reader would box each number.
  const doublesBetween = (doubles, start, end) => {
    const list = [];
    for (let at = start; at < end; at++) list.push(doubles[at]);
    return list;
  };

  const shapes = {
    Same: ({ scalar }) => () => scalar,
    Doubles({ packed }) {
      const doubles = unpacked(Float64Array, packed);
      return Object.assign((i) => doubles[i], { doubles });
    },
    Longs({ packed }) {
      const longs = unpacked(BigInt64Array, packed);
      const halves = new Int32Array(longs.buffer);
      const low = new Int32Array(BigInt64Array.of(1n).buffer).indexOf(1);
      return (i) => {
        const number = halves[2 * i + 1 - low] * 2 ** 32 + (halves[2 * i + low] >>> 0);
        return Number.isSafeInteger(number) ? number : longs[i];
      };
    },
    Binaries(column) {
      const [bounds, joined] = [unpacked(Int32Array, column.bounds), attached.slice(...column.joined)];
      const bytes = new Uint8Array(joined);
      batchBuffers.add(joined);
      if (wantsBuffers) return (i) => bytes.slice(bounds[i], bounds[i + 1]);
      return (i) => new Uint8Array(joined, bounds[i], bounds[i + 1] - bounds[i]);
    },
    Lists(column) {
      const [bounds, item] = [unpacked(Int32Array, column.bounds), reader(column.items)];
      if (item.doubles) return (i) => doublesBetween(item.doubles, bounds[i], bounds[i + 1]);
      return (i) => {
        const list = [];
        for (let at = bounds[i]; at < bounds[i + 1]; at++) list.push(item(at));
        return list;
      };
    },
    Maps(column) {
      const [bounds, names, value] = [unpacked(Int32Array, column.bounds), column.names, reader(column.values)];
      return (i) => {
        let map = {};
        for (let at = bounds[i]; at < bounds[i + 1]; at++) {
          if (names[at] === "__proto__" && !Object.hasOwn(map, "__proto__")) map = { ...map, ["__proto__"]: null };
          map[names[at]] = value(at);
        }
        return map;
      };
    },
    Objects: ({ names, members }) => literal(names)(members.map(reader)),
    Choices({ chosen, branches }) {
      const numbers = unpacked(Uint8Array, chosen);
      const readers = branches.map(reader);
      return (i) => readers[numbers[i]](i);
    },
    Scattered({ pieces }) {
      const readers = pieces.map(([, column]) => reader(column));
      const size = pieces.reduce((most, [places]) => Math.max(most, places.at(-1) + 1), 0);
      const [piece, source] = [new Int32Array(size).fill(-1), new Int32Array(size)];
      pieces.forEach(([places], n) => places.forEach((place, at) => ((piece[place] = n), (source[place] = at))));
      return (i) => (i < size && piece[i] >= 0 ? readers[piece[i]](source[i]) : null);
    },
  };

  const reader = (column) => (Array.isArray(column) ? (i) => column[i] : shapes[column.shape](column));
  return {
    prepareFor: (script) => (wantsBuffers ||= /buffer|byteOffset/.test(script)),
    readers(columns, bytes) {
      attached = bytes;
      return Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, reader(column)]));
    },
  };
})()
