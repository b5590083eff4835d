import type { CallOptions, ExecOptions, Manifest } from '../types.js';

/** A PersistentVolumeClaim, by reference or as an object. */
export type ClaimTarget = { name: string; namespace?: string } | Manifest;

/** With any of `image`, `runAs` and `fsGroup`, a helper pod is started even if a running pod mounts the claim. */
export interface VolumeOptions {
  /** The helper pod's image, which needs `sh`, `tar`, `sha1sum` and the usual file commands. */
  image?: string;
  /** The default is the user of a pod that mounts the claim, or else 65532. */
  runAs?: { user: number; group?: number };
  /** Has Kubernetes give every file in the volume to this group, for good. */
  fsGroup?: number;
  /** How long the helper pod may take to start. The default is two minutes. */
  startTimeoutMs?: number;
  /** Told what is being waited for. */
  onStatus?: (status: string) => void;
  /** Told of each file that is skipped, and of a helper pod that could not be deleted. */
  onWarning?: (warning: string) => void;
}

export type VolumeCallOptions = Pick<CallOptions, 'signal'>;

export interface CopyOptions extends VolumeCallOptions {
  onProgress?: (progress: CopyProgress) => void;
}

export interface CopyProgress {
  bytes: number;
  /** A download learns it only after it has begun. */
  totalBytes?: number;
}

export interface CopyResult {
  files: number;
  bytes: number;
}

export interface VolumeEntry {
  name: string;
  type: 'file' | 'directory' | 'symlink' | 'other';
  /** The permission bits. */
  mode: number;
  size: number;
  modified: Date;
  uid: number;
  gid: number;
}

export interface ShellOptions extends Omit<ExecOptions, 'container'> {
  /** The default is `sh`. */
  command?: string[];
}
