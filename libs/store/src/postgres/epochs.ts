import { SETUP_LOCK } from './schema.js';

/**
 * An epoch is the run of revisions that one server process wrote to one copy of the tables. A restart, a promotion and
 * a restore each start a new one, with a random ID. Two histories may use the same revision number for different
 * writes, but never within one epoch, so an epoch and a revision together name a point in history.
 *
 * This only adds to the tables of `SCHEMA`, and a release that knows nothing of epochs can still read and write them.
 */
export const EPOCHS_SCHEMA = `
SELECT pg_advisory_xact_lock(${SETUP_LOCK});

ALTER TABLE umbra_counter
  ADD COLUMN IF NOT EXISTS epoch uuid NOT NULL DEFAULT gen_random_uuid(),
  ADD COLUMN IF NOT EXISTS server text NOT NULL DEFAULT '';

-- The epochs that have ended. They are few, so they are kept for good, and outlast the history of changes.
CREATE TABLE IF NOT EXISTS umbra_epochs (
  epoch uuid PRIMARY KEY,
  last_revision bigint NOT NULL
);

CREATE OR REPLACE FUNCTION umbra_track_epoch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.server := extract(epoch FROM pg_postmaster_start_time()) || ' ' || pg_relation_filenode(TG_RELID);
  IF NEW.server <> OLD.server THEN
    INSERT INTO umbra_epochs VALUES (OLD.epoch, OLD.revision);
    NEW.epoch := gen_random_uuid();
  END IF;
  RETURN NEW;
END $$;

DROP TRIGGER IF EXISTS umbra_track_epoch ON umbra_counter;
CREATE TRIGGER umbra_track_epoch BEFORE UPDATE ON umbra_counter FOR EACH ROW EXECUTE FUNCTION umbra_track_epoch();

-- Whether this database's history includes every point in "seen", which maps epochs to revisions.
CREATE OR REPLACE FUNCTION umbra_includes(seen jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT EXISTS (
    SELECT FROM jsonb_each_text(seen) point
    WHERE point.value::bigint > coalesce(
      (SELECT revision FROM umbra_counter WHERE epoch = point.key::uuid),
      (SELECT last_revision FROM umbra_epochs WHERE epoch = point.key::uuid),
      0));
END $$;

-- Commits only on top of a history that includes "seen", and with revisions greater than "skip_to".
CREATE OR REPLACE FUNCTION umbra_commit_after(
  seen jsonb, skip_to bigint, keys text[], bodies bytea[], expected bigint[],
  OUT intact boolean, OUT latest bigint, OUT epoch uuid, OUT revisions bigint[])
LANGUAGE plpgsql AS $$
BEGIN
  SELECT c.revision INTO STRICT latest FROM umbra_counter c FOR UPDATE;
  intact := umbra_includes(seen);
  IF intact THEN
    IF skip_to > latest THEN
      UPDATE umbra_counter SET revision = skip_to;
    END IF;
    revisions := umbra_commit(keys, bodies, expected);
    -- A watch could never reach a revision that no write has.
    IF skip_to > latest AND 0 = ALL (revisions) THEN
      UPDATE umbra_counter SET revision = latest;
    END IF;
  END IF;
  SELECT c.revision, c.epoch INTO latest, epoch FROM umbra_counter c;
END $$;`;

/** The latest revision that has been seen of each epoch. */
export type Seen = Readonly<Record<string, number>>;

/**
 * What has been seen, once a database that includes `checked` has answered that it is at `revision` of `epoch`. That
 * point stands for all that was checked. Answers overtake one another, so whatever else is in `seen` is kept.
 */
export function afterAnswer(seen: Seen, checked: Seen, { epoch, revision }: { epoch: string; revision: number }): Seen {
  const unchecked = Object.entries(seen).filter(([known, latest]) => checked[known] !== latest);
  return { ...Object.fromEntries(unchecked), [epoch]: Math.max(revision, seen[epoch] ?? 0) };
}
