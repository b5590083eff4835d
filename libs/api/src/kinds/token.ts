import * as Type from 'typebox';
import { choice, count, labels, optional, text, texts, time, type Resource } from './fields.js';

export const tokenSpec = Type.Object(
  {
    user: optional(
      Type.Object(
        {
          name: text("The user's name.", { minLength: 1 }),
          groups: optional(texts('Their groups.', { maxItems: 100 })),
        },
        { description: 'Makes it a token to log in with.' },
      ),
    ),
    join: optional(
      Type.Object(
        {
          uses: optional(count('How many clusters may join with it.', { minimum: 1, maximum: 10_000, default: 1 })),
          labels: optional(labels('The labels that those clusters get.')),
          cluster: optional(text('An existing Cluster that the agent may take over.')),
          approval: optional(
            choice('Manual waits for `kubectl certificate approve`.', ['Automatic', 'Manual'], 'Automatic'),
          ),
        },
        { description: 'Makes it a token to join with.' },
      ),
    ),
    ttlSeconds: optional(count('Its lifetime. The default is an hour to join, and a day for a user.', { minimum: 1 })),
  },
  { description: 'What the token is for. It cannot be changed.' },
);

export const tokenStatus = Type.Object(
  {
    token: optional(text('The secret. It is in the reply to the create, and never again.')),
    hubUrl: optional(text("The hub's public URL, also only in that reply.")),
    expiresAt: optional(time('When it stops working.')),
    usedBy: optional(texts('The signing requests filed with it.')),
  },
  { description: 'Its expiry and use.' },
);

export type TokenStatus = Type.Static<typeof tokenStatus>;
export type Token = Resource<Type.Static<typeof tokenSpec>, TokenStatus>;
