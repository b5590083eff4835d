import { crc32 } from 'node:zlib';

/** The clusters that a replica counts. */
export type Share = (clusterName: string) => boolean;

/** A cluster is in one share of a division, wherever its agent connects and whether or not it does. */
export const shareOf = (clusterName: string, shares: number): number => crc32(clusterName) % shares;
