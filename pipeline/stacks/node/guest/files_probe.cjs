// A reporter for Jest and for Vitest that keeps a list of the test files that are under way.
'use strict';
const fs = require('fs');
const path = require('path');

const plan = JSON.parse(fs.readFileSync(path.join(__dirname, 'plan.json'), 'utf8'));
const running = new Set();

function mark(file, runs) {
  if (!file) return;
  running[runs ? 'add' : 'delete'](path.relative(plan.root, file));
  fs.writeFileSync(path.join(__dirname, 'running'), [...running].join('\n'));
}

module.exports = class {
  // Jest
  onTestStart(test) {
    mark(test.path, true);
  }
  onTestResult(test) {
    mark(test.path, false);
  }
  // Vitest 3 and later
  onTestModuleQueued(module) {
    mark(module.moduleId, true);
  }
  onTestModuleEnd(module) {
    mark(module.moduleId, false);
  }
};
