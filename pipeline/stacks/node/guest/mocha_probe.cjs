// A Mocha reporter that loads the files in the plan beside it, one by one, and writes the ledger.
'use strict';
const fs = require('fs');
const path = require('path');

const plan = JSON.parse(fs.readFileSync(path.join(__dirname, 'plan.json'), 'utf8'));
const ledger = fs.openSync(path.join(__dirname, 'ledger'), 'a');
const { writeSync } = fs; // tests may stub either
const { stringify } = JSON;
const write = (entry) => writeSync(ledger, stringify(entry) + '\n');
const relative = (file) => (file ? path.relative(plan.root, file) : null);
const describe = (error) => String((error && error.stack) || error).slice(0, 4000);

// Mocha 12 is an ES module, so there is no require.main, and the class is its default export.
const program = fs.realpathSync(require.main ? require.main.filename : process.argv[1]);
const exported = require(require.resolve('mocha', { paths: [path.dirname(program), process.cwd()] }));
const Mocha = exported.default || exported;

// Left alone, Mocha gives up at the first file that does not load.
const loadFiles = Mocha.prototype.loadFilesAsync;
if (loadFiles) {
  Mocha.prototype.loadFilesAsync = async function (...options) {
    const all = this.files;
    for (const file of all) {
      this.files = [file];
      try {
        await loadFiles.apply(this, options);
      } catch (error) {
        write({ event: 'unloadable', id: relative(file), file: relative(file), failure: describe(error) });
      }
    }
    this.files = all;
    if (plan.files) {
      const wanted = (part) => !part.file || plan.files.includes(relative(part.file));
      this.suite.suites = this.suite.suites.filter(wanted);
      this.suite.tests = this.suite.tests.filter(wanted);
    }
    if (plan.tests.length) keepChosen(this.suite, new Set(plan.tests.map((id) => id.replace(/ #\d+$/, ''))));
  };
}

function name(test) {
  const file = relative(test.file);
  return { id: `${file}::${test.titlePath().join(' > ')}`, file };
}

function keepChosen(suite, chosen) {
  suite.tests = suite.tests.filter((test) => chosen.has(name(test).id));
  for (const inner of suite.suites) keepChosen(inner, chosen);
}

module.exports = function Reporter(runner, options) {
  new Mocha.reporters.Spec(runner, options);
  const started = new Set();
  function start(test) {
    if (!started.has(test)) write({ event: 'started', ...name(test) });
    started.add(test);
  }
  function record(event, test, error) {
    start(test);
    write({ event, ...name(test), failure: error ? describe(error) : '' });
  }
  write({ event: 'begin' });
  runner.on('test', start);
  runner.on('pass', (test) => record('passed', test));
  runner.on('pending', (test) => record('skipped', test));
  runner.on('fail', (test, error) => {
    if (test.type !== 'hook') return record('failed', test, error);
    // A failed hook ends its suite, so the tests that are left fail with it.
    const left = [];
    test.parent.eachTest((one) => one.state || one.isPending() || left.push(one));
    for (const one of left.length ? left : [test]) record('failed', one, error);
  });
  runner.on('end', () => write({ event: 'end' }));
};
