// Notes the kinds of thing that records hold at the paths that a script reads; see kinds.py.
// This must be evaluated before the lockdown.
(() => {
  "use strict";

  const compile = Function;
  // After the lockdown Date is a proxy, which makes instanceof slow.
  const RealDate = Date;
  const HIDDEN = /^(\[redacted\]|hash:[\da-f]{24})$/;

  const kindFinder = ({ STRING, DIGITS, NUL_TEXT, JSON_TEXT, MASKED, ...others }) => {
    const { NULL, BOOLEAN, NUMBER, BYTES, ARRAY, OBJECT, DATE } = others;
    const ofText = (text) => {
      if (!text.length) return STRING;
      const first = text.charCodeAt(0);
      if (first === 0 || (text.length > 1 && text.charCodeAt(1) === 0)) return NUL_TEXT;
      // From "+" to "9".
      if (first >= 43 && first <= 57) return Number.isNaN(+text) ? STRING : DIGITS;
      // A quote or a brace.
      if (first === 34 || first === 123) return JSON_TEXT;
      // "[" or "h".
      return (first === 91 || first === 104) && HIDDEN.test(text) ? MASKED : STRING;
    };
    return (thing) => {
      if (typeof thing === "string") return ofText(thing);
      if (typeof thing === "number" || typeof thing === "bigint") return NUMBER;
      if (typeof thing !== "object") return typeof thing === "boolean" ? BOOLEAN : 0;
      if (thing === null) return NULL;
      if (Array.isArray(thing)) return ARRAY;
      return ArrayBuffer.isView(thing) ? BYTES : thing instanceof RealDate ? DATE : OBJECT;
    };
  };

  // Gives a function of the variables. It adds to `seen`, and returns [path, kind] of an unsupported one.
  // Generated code reads members several times as fast as a loop over names. Names enter it quoted.
  return ({ paths, unsupported, flags }, variables, seen) => {
    const spelt = paths.map((path) => JSON.stringify(path));
    const parents = paths.map((path) => spelt.indexOf(JSON.stringify(path.slice(0, -1))));
    const visit = (n, source) => `{
      const thing${n} = ${source}, kind${n} = kindOf(thing${n});
      seen[${n}] |= kind${n};
      ${unsupported[n] ? `if (kind${n} & ${unsupported[n]}) found ??= [${n}, kind${n}];` : ""}
      if (kind${n} > ${flags.NULL}) { ${below(n)} }
    }`;
    const step = (n, parent) => {
      const name = paths[n].at(-1);
      if (parent < 0) return visit(n, name);
      if (name !== null) return visit(n, `thing${parent}[${JSON.stringify(name)}]`);
      return `if (kind${parent} & ${flags.ARRAY | flags.OBJECT}) {
        const items${n} = kind${parent} === ${flags.ARRAY} ? thing${parent} : Object.values(thing${parent});
        for (let at = 0; at < items${n}.length; at++) ${visit(n, `items${n}[at]`)}
      }`;
    };
    const below = (parent) => paths.map((_, n) => (parents[n] === parent ? step(n, parent) : "")).join("");
    const source = `return (${variables}) => { let found; ${below(-1)} return found }`;
    return compile("kindOf", "seen", source)(kindFinder(flags), seen);
  };
})()
