// A Jasmine reporter that writes the ledger.
'use strict';
const fs = require('fs');
const path = require('path');

const { appendFileSync } = fs; // tests may stub either
const { stringify } = JSON;
const write = (entry) => appendFileSync(path.join(__dirname, 'ledger'), stringify(entry) + '\n');
const titles = [];
const idOf = (spec) => [...titles, spec.description].join(' > ');

function record(id, { status, failedExpectations }) {
  const failure = failedExpectations.map((one) => `${one.message}\n${one.stack || ''}`).join('\n');
  const event = status === 'passed' || status === 'failed' ? status : 'skipped';
  write({ event, id, failure: failure.slice(0, 4000) });
  console.log(`${event} ${id}${failure && '\n' + failure}`);
}

function recordHooks(id, { failedExpectations = [] }) {
  if (failedExpectations.length) record(id, { status: 'failed', failedExpectations });
}

module.exports = class {
  jasmineStarted() {
    write({ event: 'begin' });
  }
  suiteStarted(suite) {
    titles.push(suite.description);
  }
  specStarted(spec) {
    write({ event: 'started', id: idOf(spec) });
  }
  specDone(spec) {
    record(idOf(spec), spec);
  }
  suiteDone(suite) {
    recordHooks(idOf({ description: '(hooks)' }), suite);
    titles.pop();
  }
  jasmineDone(run) {
    recordHooks('(hooks)', run || {});
    write({ event: 'end' });
  }
};
