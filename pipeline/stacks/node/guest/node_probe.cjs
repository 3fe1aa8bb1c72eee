// A node:test reporter that writes the ledger.
'use strict';
const fs = require('node:fs');
const path = require('node:path');

const plan = JSON.parse(fs.readFileSync(path.join(__dirname, 'plan.json'), 'utf8'));
const write = (entry) => fs.appendFileSync(path.join(__dirname, 'ledger'), JSON.stringify(entry) + '\n');

// Results come only as tests end, so the innermost tests that are under way are listed apart.
const running = new Map();
function track(type, data) {
  if (!data.file) return;
  const location = data.file.replace(/^file:\/\//, '');
  const file = path.relative(plan.root, location);
  const titles = running.get(file) || [];
  if (data.nesting === 0 && path.resolve(data.name) === location) {
    if (type === 'test:dequeue') running.set(file, titles);
    else running.delete(file);
  } else if (type === 'test:dequeue') titles.splice(data.nesting, Infinity, data.name);
  else if (titles[data.nesting] === data.name) titles.length = data.nesting;
  const names = [...running].map(([one, inner]) => (inner.length ? `${one}::${inner.join(' > ')}` : one));
  fs.writeFileSync(path.join(__dirname, 'running'), names.join('\n'));
}

module.exports = async function* report(events) {
  write({ event: 'begin' });
  const titles = [];
  const files = [];
  let stderr = '';
  for await (const { type, data } of events) {
    if (type === 'test:stdout' || type === 'test:stderr') {
      stderr = (stderr + data.message).slice(-4000);
      yield data.message;
    }
    if (type === 'test:dequeue' || type === 'test:complete') track(type, data);
    if (type === 'test:start') {
      titles.splice(data.nesting, Infinity, data.name);
      files.splice(data.nesting, Infinity, data.file);
    }
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const location = (files[0] || data.file || '').replace(/^file:\/\//, '');
    const file = location ? path.relative(plan.root, location) : null;
    const error = data.details && data.details.error;
    const cause = error && (error.cause || error);
    const failure = cause ? String(cause.stack || cause).slice(0, 4000) : '';
    const name = [...titles.slice(0, data.nesting), data.name].join(' > ');
    yield `${type === 'test:pass' ? 'pass' : 'FAIL'} ${name}\n${failure && failure + '\n'}`;

    // node names a test after its file when the file reported none, or its process failed.
    if (data.nesting === 0 && path.resolve(data.name) === location) {
      if (type === 'test:fail') write({ event: 'unloadable', id: file, file, failure: stderr || failure });
      continue;
    }
    const suite = data.details && data.details.type === 'suite';
    if (suite && (!error || error.failureType === 'subtestsFailed')) continue;
    const outcome = data.skip || data.todo ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
    write({ event: 'started', id: `${file}::${name}`, file });
    write({ event: outcome, id: `${file}::${name}`, file, failure });
  }
  write({ event: 'end' });
};
