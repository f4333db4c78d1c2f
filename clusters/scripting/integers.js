// For a script that holds an integer beyond 2^53: such an integer equals its digits as a string.
(() => {
  "use strict";

  const isLong = (number) => number > Number.MAX_SAFE_INTEGER || number < Number.MIN_SAFE_INTEGER;

  globalThis.digitsOf = (thing) =>
    (typeof thing === "bigint" || Number.isInteger(thing)) && isLong(thing) ? String(BigInt(thing)) : thing;

  const spellings = (thing) => {
    const digits = digitsOf(thing);
    const long = typeof digits === "string" && /^-?[1-9]\d{15,}$/.test(digits) && isLong(BigInt(digits));
    return long ? [thing, digits, BigInt(digits)] : [thing];
  };

  for (const [prototype, name, absent] of [
    [Array.prototype, "includes", false],
    [Array.prototype, "indexOf", -1],
    [Set.prototype, "has", false],
    [Map.prototype, "has", false],
    [Map.prototype, "get", undefined],
  ]) {
    const lookUp = prototype[name];
    prototype[name] = function (thing, ...rest) {
      for (const spelling of spellings(thing)) {
        const found = lookUp.call(this, spelling, ...rest);
        if (found !== absent) return found;
      }
      return absent;
    };
  }
})()
