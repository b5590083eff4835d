import type { HelmChartSpec } from '@umbra/api';
import type { Parse } from '../parse/tasks.js';
import type { Downloader } from './downloader.js';

export const MAX_ARCHIVE_BYTES = 10 * 2 ** 20;

/** What it takes to get one chart. `basic` is the header for its user name and password. */
export type Pull = { spec: HelmChartSpec; basic: string | undefined; downloader: Downloader; parse: Parse };

export type Pulled = { version: string; archive: Buffer };
