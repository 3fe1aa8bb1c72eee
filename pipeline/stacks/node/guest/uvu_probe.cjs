// Loaded before uvu, which has no reporters and does not name the tests that pass. It writes the ledger.
'use strict';
const fs = require('fs');
const path = require('path');

const { appendFileSync } = fs; // tests may stub either
const { stringify } = JSON;
const write = (entry) => appendFileSync(path.join(__dirname, 'ledger'), stringify(entry) + '\n');
let unfinished = 0;

function watched(run, context, suite) {
  const [file] = globalThis.UVU_QUEUE[globalThis.UVU_INDEX || 0];
  const idOf = (test) => [file, suite, test.name].filter(Boolean).join(' > ');
  const left = new Set(context.only.length ? context.only : context.tests);
  for (const test of left) {
    const { handler } = test;
    test.handler = async (state) => {
      left.delete(test);
      write({ event: 'started', id: idOf(test) });
      try {
        await handler(state);
      } catch (error) {
        const failure = `${(error && error.stack) || error}\n${(error && error.details) || ''}`;
        write({ event: 'failed', id: idOf(test), failure: failure.slice(0, 4000) });
        throw error;
      }
      write({ event: 'passed', id: idOf(test) });
    };
  }
  if (!unfinished++) write({ event: 'begin' });
  return async () => {
    const result = await run();
    const failure = typeof result[0] === 'string' ? result[0].slice(0, 4000) : 'A hook failed before it.';
    for (const test of left) {
      write({ event: 'started', id: idOf(test) });
      write({ event: 'failed', id: idOf(test), failure });
    }
    if (!--unfinished) write({ event: 'end' });
    return result;
  };
}

// A suite's tests are in reach only as `suite.run()` binds them to uvu's `runner`.
if (/[\\/](\.bin[\\/]uvu|uvu[\\/]bin\.js)$/.test(process.argv[1] || '')) {
  const { bind } = Function.prototype;
  Function.prototype.bind = function (...given) {
    const bound = bind.apply(this, given);
    const isSuite = this.name === 'runner' && given[1] && Array.isArray(given[1].bEach);
    return isSuite ? watched(bound, given[1], given[2]) : bound;
  };
}
