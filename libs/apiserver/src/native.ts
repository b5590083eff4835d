import type { FastifyRequest } from 'fastify';

/** Every route is also served under this prefix, where only the names and references of bound resources differ. */
const PREFIX = /^\/native(?=\/)/;

export const withoutNativePrefix = (url: string): string => url.replace(PREFIX, '');

export const isNative = ({ originalUrl }: FastifyRequest): boolean => PREFIX.test(originalUrl);
