#!/usr/bin/env node
// Yarn 1 unpacks every platform's copy of a native tool into its cache, which can take gigabytes.
// This starts it so that each package for another platform is emptied as soon as it has been checked.
'use strict';
const fs = require('fs');
const path = require('path');

const METADATA = '.yarn-metadata.json';

function excludes(list, own) {
  if (!Array.isArray(list)) return false;
  const allowed = list.filter((name) => !String(name).startsWith('!'));
  return list.includes(`!${own}`) || (allowed.length > 0 && !allowed.includes(own) && !allowed.includes('any'));
}

function emptyIfForeign(folder, { os, cpu }) {
  if (!excludes(os, process.platform) && !excludes(cpu, process.arch)) return;
  for (const name of fs.readdirSync(folder)) {
    if (name !== 'package.json') fs.rmSync(path.join(folder, name), { recursive: true, force: true });
  }
}

// Yarn writes a package's metadata last.
const { writeFile } = fs;
fs.writeFile = function (file, data, ...rest) {
  if (typeof file === 'string' && path.basename(file) === METADATA && !process.argv.includes('--ignore-platform')) {
    emptyIfForeign(path.dirname(file), JSON.parse(data).manifest || {});
  }
  return writeFile.call(this, file, data, ...rest);
};

require('./yarn.js');
