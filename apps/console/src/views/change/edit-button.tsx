import { parseKey, type ObjectKey } from '@umbra/api';
import { Pencil } from 'lucide-react';
import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { useKinds } from '../../data/kinds.js';
import { useDenial } from '../../data/rights.js';
import { changeUrl } from '../../routes.js';
import { Button } from '../../ui/controls.js';

export function EditButton({ objectKey }: { objectKey: ObjectKey }): ReactNode {
  const { groupKind, group, namespace, name } = parseKey(objectKey);
  const resource = useKinds().data?.get(groupKind)?.plural;
  const denial = useDenial(
    resource ? { verb: 'update', group, resource, namespace: namespace || undefined, name } : undefined,
  );
  return (
    <Button denial={denial} onClick={() => navigate(changeUrl({ edit: objectKey }))}>
      <Pencil aria-hidden />
      Edit
    </Button>
  );
}
