// What the console's page and its server say to each other. They are built together, so none of this is versioned.

export const CONSOLE = {
  /** Every view is under this, or at `/`. All paths that are not named here are the hub's own. */
  pages: '/ui/',
  /** Where an OIDC provider sends the browser back to. */
  callback: '/ui/callback',
  assets: '/console/assets/',
  /** GET gives a `SignInMethod[]`. */
  methods: '/console/methods',
  /** POST a `SignIn` for a proof, GET the `SessionInfo`, and DELETE to sign out. */
  session: '/console/session',
  /** POST for the provider's `url`, and the `proof` to come back with. */
  oidc: '/console/oidc',
  /** One WebSocket for all watches and logs, since a browser opens only six connections to an origin. */
  streams: '/console/streams',
  streamsProtocol: 'v1.console.umbra.dev',
  /** The half of a session that the page holds. The other is a cookie, and neither is of use alone. */
  proofHeader: 'x-umbra-proof',
  /** A WebSocket can set no header, so it offers the proof as a subprotocol that starts with this. */
  proofProtocol: 'proof.console.umbra.dev.',
  /** How often the server tells the page whether the hub answers. */
  heartbeatMs: 2000,
} as const;

export type SignInMethod = 'link' | 'token' | 'oidc';

/** A hub token or the code of a one-time link; or the query that an OIDC provider came back with. */
export type SignIn = { token: string } | { callback: string };

export type SessionInfo = {
  /** The kubeconfig's, for manifests that name none. */
  namespace?: string;
  /** Where the agent's chart is on the user's machine, if that is known. */
  agentChart?: string;
  /** What an agent's `--ca-hash` pins. A browser cannot read a certificate. */
  caHash?: string;
};

/** With a path it opens a GET, and without one it cancels it. */
export type StreamRequest = { id: number; path?: string };

export type StreamMessage =
  | { type: 'head'; id: number; status: number }
  | { type: 'data'; id: number; text: string }
  | { type: 'end'; id: number; error?: string }
  | { type: 'heartbeat'; error?: string }
  | { type: 'signedOut'; reason: string };
