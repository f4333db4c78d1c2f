// Makes a fresh isolate repeatable: what a script returns for a record depends on that record alone.
// Evaluates to the functions that set the clock and seed Math.random.
(() => {
  "use strict";

  const refuse = (what) =>
    function () {
      throw new TypeError(`${what} is not available to scripts`);
    };
  const describe = Object.getOwnPropertyDescriptor;
  const define = (owner, name, value) => Object.defineProperty(owner, name, { value });

  // Timers, shared memory and the garbage collector are all clocks of a kind.
  for (const name of [
    "setTimeout", "clearTimeout", "__timer_manager", "WebAssembly", "SharedArrayBuffer",
    "Atomics", "WeakRef", "FinalizationRegistry", "Temporal",
  ]) {
    globalThis[name] = undefined;
  }

  // Code made from strings would hide what a script reads.
  const functionKinds = [function () {}, function* () {}, async () => {}, async function* () {}]
    .map(Object.getPrototypeOf);
  for (const kind of functionKinds) {
    define(kind, "constructor", define(refuse("Function"), "prototype", kind));
  }
  globalThis.Function = Function.prototype.constructor;
  globalThis.eval = refuse("eval");

  // RegExp.$1 and its kin remember the last match, which may be another record's.
  for (const name of Reflect.ownKeys(RegExp).filter((name) => describe(RegExp, name).set)) {
    Object.defineProperty(RegExp, name, { get: refuse(`RegExp.${name}`), set: undefined });
  }

  const RealDate = Date;
  let now = 0;
  RealDate.now = () => now;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => String(new RealDate(now)),
    construct: (_, parts, kind) => Reflect.construct(RealDate, parts.length ? parts : [now], kind),
  });
  const formats = Intl.DateTimeFormat.prototype;
  const boundFormat = describe(formats, "format").get;
  const { formatToParts } = formats;
  Object.defineProperty(formats, "format", {
    get() {
      return (date = now) => boundFormat.call(this)(date);
    },
  });
  formats.formatToParts = function (date = now) {
    return formatToParts.call(this, date);
  };

  let state = 0;
  const scramble = (bits) => {
    bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return bits ^ (bits >>> 15);
  };
  Math.random = () => (scramble((state = (state + 0x9e3779b9) | 0)) >>> 0) / 2 ** 32;

  Error.stackTraceLimit = 0;

  // Otherwise JSON.stringify(value) would throw on any record that holds a 64-bit id.
  BigInt.prototype.toJSON = function () {
    return JSON.rawJSON(String(this));
  };

  const frozen = new Set();
  const freeze = (object) => {
    if (Object(object) !== object || frozen.has(object)) return;
    frozen.add(Object.freeze(object));
    freeze(Object.getPrototypeOf(object));
    for (const { value, get, set } of Reflect.ownKeys(object).map((name) => describe(object, name))) {
      [value, get, set].forEach(freeze);
    }
  };

  // No chain of properties leads from globalThis to these, or to their prototypes.
  const segments = new Intl.Segmenter().segment("");
  const unnamed = [
    functionKinds, [].values(), ""[Symbol.iterator](), new Map().keys(), new Set().keys(),
    "".matchAll(/./g), [].values().take(0), Iterator.from({ next() {} }),
    segments, segments[Symbol.iterator](),
  ];

  // A frozen data property would also forbid `counts.constructor = 1` on a script's own object.
  for (const prototype of [Object.prototype, Error.prototype]) {
    for (const name of Reflect.ownKeys(prototype)) {
      const { value, writable } = describe(prototype, name);
      if (!writable) continue;
      unnamed.push(value);
      Object.defineProperty(prototype, name, {
        get: () => value,
        set(own) {
          Object.defineProperty(this, name, describe({ own }, "own"));
        },
      });
    }
  }
  [globalThis, unnamed].forEach(freeze);

  return {
    setClock(milliseconds) {
      now = milliseconds;
    },
    seedRandom(partition, offset) {
      state = scramble(scramble(scramble(partition + 1) ^ (offset / 2 ** 32)) ^ offset);
    },
  };
})()
