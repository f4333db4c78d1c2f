// Reads the columns that shapes.py describes. Evaluates to a function from a column to its reader,
// which makes the value at a place. It must be evaluated before the lockdown.
(() => {
  "use strict";

  const compile = Function;
  const unpacked = (Numbers, base64) => new Numbers(Uint8Array.fromBase64(base64).buffer);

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
    Binaries({ bounds, joined }) {
      const bytes = Uint8Array.fromBase64(joined);
      // A copy, since a view would show the other records in its `buffer`.
      return (i) => bytes.slice(bounds[i], bounds[i + 1]);
    },
    Lists({ bounds, items }) {
      const item = reader(items);
      if (item.doubles) return (i) => doublesBetween(item.doubles, bounds[i], bounds[i + 1]);
      return (i) => {
        const list = [];
        for (let at = bounds[i]; at < bounds[i + 1]; at++) list.push(item(at));
        return list;
      };
    },
    Maps({ bounds, names, values }) {
      const value = reader(values);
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
      const numbers = Uint8Array.fromBase64(chosen);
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
  return reader;
})()
