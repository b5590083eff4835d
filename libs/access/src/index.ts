export { AuditLog } from './audit.js';
export {
  Authority,
  beginRotation,
  createAuthority,
  endRotation,
  type AuthorityRecord,
  type KeyPairPem,
} from './authority.js';
export { FleetRights, isProtected, readRights, type HubState } from './fleet-rights.js';
export { agentUidOf, Authenticator, joinTokenOf } from './gate/authenticate.js';
export { Gatekeeper, type Admitted } from './gate/gatekeeper.js';
export { describeRefusal, isStream, personMay } from './gate/permit.js';
export { ACCESS_NAME_PREFIX } from './grant-rbac.js';
export {
  agentSubject,
  AUTHENTICATED,
  HUB_USER,
  isAdministrator,
  MASTERS,
  nameError,
  REPLICA_SUBJECT,
  type Subject,
} from './identity.js';
export { joinConflict, readRequest, type Join, type RequestNotes } from './joining.js';
export { OidcVerifier, type OidcOptions } from './oidc.js';
export { intersectRules } from './policy.js';
export { KUBERNETES_ROLES } from './roles.js';
export { mintToken } from './token.js';
export { checkPath, type Checked } from './proxy-path.js';
