export * from './object.js';
export * from './status.js';
