export { ChartError } from './chart-error.js';
export { readManifests } from './parse/manifests.js';
export { HelmCharts, renderedOf, type Charts, type PreparedChart } from './charts.js';
export { parseRepositories } from './fetch/allowed.js';
export { Downloader } from './fetch/downloader.js';
export { referenceId, type FetchedChart } from './fetch/fetcher.js';
export { TASKS, type Parse } from './parse/tasks.js';
export type { Reach } from './render/cluster-reader.js';
