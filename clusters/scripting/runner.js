// Runs a script over batches. Evaluates to a function that sets one up, before the lockdown.
(shapes, kindChecker, lockDown) => {
  "use strict";

  const compile = Function;
  const { setClock, seedRandom } = lockDown();

  // Spelt out, sixteen digits are found several times as fast as with \d{16}.
  const LONG_INTEGER = new RegExp(String.raw`${"\\d".repeat(16)}(?<=[[,:\s-].{16})\d*[\],}\s]`);
  const exactly = (_, parsed, { source }) =>
    Math.abs(typeof parsed === "number" && parsed) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(source)
      ? BigInt(source)
      : parsed;
  // A reviver makes parsing several times slower, so it is kept for text that may need it.
  const parse = (text) => (LONG_INTEGER.test(text) ? JSON.parse(text, exactly) : JSON.parse(text));

  const asText = (thing) =>
    (typeof thing !== "object" || thing instanceof Error
      ? String(thing)
      : thing instanceof Date
        ? thing.toISOString()
        : JSON.stringify(thing)
    ).toWellFormed();
  const quote = (thrown) => {
    try {
      return asText(thrown).slice(0, 300).toWellFormed();
    } catch {
      return "an exception that cannot be shown";
    }
  };

  const inbox = { text: "", attached: new ArrayBuffer(0) };
  const scripts = { script: null, group_by: null };
  let variables = [];
  const emptyResult = () => ({ evaluated: 0, matches: [], labels: [], errors: [], first_error: "", unsupported: [] });
  let result = emptyResult();
  let checkKinds, seen, pathTexts;

  // Also called after a timeout, for the part of the batch that was evaluated by then.
  const report = () => {
    const kinds = Object.fromEntries(pathTexts.map((path, n) => [path, seen[n]]));
    const text = JSON.stringify({ ...result, kinds });
    seen.fill(0);
    result = emptyResult();
    return text;
  };

  // The Function constructor parses a body alone, so none can close its wrapper.
  const define = (text) => {
    const [name, parameters, body] = JSON.parse(text);
    shapes.prepareFor(body);
    try {
      scripts[name] = compile(...parameters, `"use strict";${body}`);
    } catch (error) {
      return quote(error.message);
    }
  };

  const prepare = (text) => {
    const [now, parameters, checks] = JSON.parse(text);
    setClock(now);
    [variables, pathTexts, seen] = [parameters, checks.texts, new Int32Array(checks.paths.length)];
    checkKinds = kindChecker(checks, variables, seen);
  };

  const evaluate = (text) => {
    const { size, columns } = parse(text);
    const read = shapes.readers(columns, inbox.attached);
    // One in nanoseconds is a BigInt here.
    if (columns.timestamp) read.timestamp = (i) => new Date(Number(columns.timestamp[i]));
    const { partition, offset } = columns;
    const { script: test, group_by: label } = scripts;
    // Named columns are twice as fast as spreading an array, and no script has more variables.
    const [A, B, C, D, E, F] = variables.map((name) => read[name]);
    result.interrupted = true;
    for (let i = 0; i < size; result.evaluated = ++i) {
      if (partition && offset) seedRandom(partition[i], offset[i]);
      const a = A?.(i), b = B?.(i), c = C?.(i), d = D?.(i), e = E?.(i), f = F?.(i);
      const unsupported = checkKinds(a, b, c, d, e, f);
      if (unsupported) result.unsupported.push([i, ...unsupported]);
      try {
        if (test && !test(a, b, c, d, e, f)) continue;
        if (label) result.labels.push(asText(label(a, b, c, d, e, f)));
        result.matches.push(i);
      } catch (thrown) {
        result.first_error ||= quote(thrown) || "an empty exception";
        result.errors.push(i);
      }
    }
    result.interrupted = false;
    return report();
  };

  return { define, prepare, evaluate, report, inbox };
}
