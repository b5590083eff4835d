export const SCHEMA_VERSION = 1;
export const CHANNEL = 'umbra_changes';

/** ChangeLog is kept for this many revisions, or this many bytes if that is less. */
const KEPT_REVISIONS = 5000;
const KEPT_BYTES = 32 * 1024 * 1024;
/** Any number, so long as every replica uses the same. */
export const SETUP_LOCK = 0x556d6272;

/**
 * Sent as one query, and so one transaction. A commit is a single function call too: a replica that is paused or cut
 * off between the statements of a transaction would hold the counter's lock, and stop all the others.
 */
export const SCHEMA = `
SELECT pg_advisory_xact_lock(${SETUP_LOCK});

CREATE TABLE IF NOT EXISTS umbra_entries (
  key text COLLATE "C" PRIMARY KEY,
  revision bigint NOT NULL,
  value bytea NOT NULL
);

CREATE TABLE IF NOT EXISTS umbra_changes (
  revision bigint PRIMARY KEY,
  key text NOT NULL,
  value bytea,             -- null for a deletion
  written bigint NOT NULL  -- the counter's, just after this change
);

-- Writers queue on this row, which is why revisions are in commit order. A sequence's would not be.
CREATE TABLE IF NOT EXISTS umbra_counter (
  singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
  schema_version integer NOT NULL,
  revision bigint NOT NULL,
  compacted bigint NOT NULL,  -- every change after this revision is still there
  written bigint NOT NULL     -- bytes of values, ever
);
INSERT INTO umbra_counter VALUES (true, ${SCHEMA_VERSION}, 1, 1, 0) ON CONFLICT DO NOTHING;

CREATE OR REPLACE FUNCTION umbra_commit(keys text[], bodies bytea[], expected bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
  head umbra_counter;
  first_kept bigint;
  revisions bigint[] := array_fill(0::bigint, ARRAY[cardinality(keys)]);
BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN
    SET LOCAL synchronous_commit = on;
  END IF;
  SELECT * INTO STRICT head FROM umbra_counter FOR UPDATE;

  FOR i IN 1 .. cardinality(keys) LOOP
    IF bodies[i] IS NULL THEN
      DELETE FROM umbra_entries WHERE key = keys[i] AND revision = expected[i];
    ELSIF expected[i] = 0 THEN
      INSERT INTO umbra_entries VALUES (keys[i], head.revision + 1, bodies[i]) ON CONFLICT DO NOTHING;
    ELSE
      UPDATE umbra_entries SET revision = head.revision + 1, value = bodies[i]
      WHERE key = keys[i] AND revision = expected[i];
    END IF;
    CONTINUE WHEN NOT FOUND;
    head.revision := head.revision + 1;
    head.written := head.written + coalesce(length(bodies[i]), 0);
    revisions[i] := head.revision;
    INSERT INTO umbra_changes VALUES (head.revision, keys[i], bodies[i], head.written);
  END LOOP;
  IF 0 = ALL (revisions) THEN
    RETURN revisions;
  END IF;

  SELECT revision INTO first_kept FROM umbra_changes
  WHERE revision > greatest(head.compacted, head.revision - ${KEPT_REVISIONS}) AND written > head.written - ${KEPT_BYTES}
  ORDER BY revision LIMIT 1;
  DELETE FROM umbra_changes WHERE revision > head.compacted AND revision < first_kept;

  UPDATE umbra_counter SET revision = head.revision, written = head.written, compacted = first_kept - 1;
  NOTIFY ${CHANNEL};
  RETURN revisions;
END $$;`;
