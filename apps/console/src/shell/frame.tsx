import { useQueryClient } from '@tanstack/react-query';
import { CloudOff, LogOut, Search } from 'lucide-react';
import { Component, lazy, Suspense, useEffect, useRef, useState, useSyncExternalStore, type ReactNode } from 'react';
import { Link } from 'wouter';
import { usePathname } from 'wouter/use-browser-location';
import { useClusters, useDeliveries, useSubscriptions } from '../data/fleet.js';
import { setParams } from '../data/params.js';
import { RIGHTS, useAccess } from '../data/rights.js';
import { visible } from '../data/text.js';
import { useConnection } from '../data/watch.js';
import { changeUrl, fleetUrl, routeOf, type Route } from '../routes.js';
import { Button } from '../ui/controls.js';
import { Failure, Loading, Note, Page } from '../ui/layout.js';
import { Toast } from '../ui/toast.js';
import { ClusterPage } from '../views/cluster/cluster.js';
import { Join } from '../views/cluster/join.js';
import { Find } from '../views/find/find.js';
import { FleetPage } from '../views/fleet/fleet.js';
import { ObjectPage } from '../views/object/object.js';
import { SubscriptionPage } from '../views/subscription/subscription.js';
import { Logo } from './sign-in.js';
import { ThemeButton } from './theme.js';

const ChangePage = lazy(() => import('../views/change/change.js'));

function pageOf(route: Route): ReactNode {
  switch (route.view) {
    case 'fleet':
      return <FleetPage />;
    case 'change':
      return <ChangePage />;
    case 'cluster':
      return <ClusterPage name={route.name} />;
    case 'subscription':
      return <SubscriptionPage namespace={route.namespace} name={route.name} />;
    case 'object':
      return <ObjectPage objectKey={route.key} />;
    case 'unknown':
      return (
        <Page title="No such page">
          <Note>The console has nothing at this address.</Note>
        </Page>
      );
  }
}

/** A view that cannot be drawn, as when an upgrade has replaced its chunk, leaves the rest working. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError = (error: unknown): object => ({ error });

  override render(): ReactNode {
    if (this.state.error === undefined) return this.props.children;
    return (
      <Page title="This view cannot be shown" actions={<Button onClick={() => location.reload()}>Reload</Button>}>
        <Failure error={this.state.error} />
      </Page>
    );
  }
}

/** Keeps the fleet's watches open, and asks for the user's rights again when the hub has ended one. */
function FleetWatches(): null {
  const queries = useQueryClient();
  const { listings } = useClusters();
  useSubscriptions();
  useDeliveries();
  useEffect(() => {
    if (listings > 1) void queries.invalidateQueries({ queryKey: [RIGHTS] });
  }, [listings, queries]);
  return null;
}

function useIsStale(): boolean {
  const { streams, behind } = useConnection();
  const trouble = useSyncExternalStore(streams.trouble.subscribe, streams.trouble.get);
  return useSyncExternalStore(behind.subscribe, behind.get) > 0 || trouble !== undefined;
}

function StaleBanner(): ReactNode {
  const [since] = useState(() => new Date().toLocaleTimeString());
  return (
    <p className="banner" role="alert">
      <CloudOff aria-hidden />
      <span>
        <strong>The connection to the hub is lost.</strong> What you see is from {since}, and may be out of date.
        Reconnecting…
      </span>
    </p>
  );
}

export function Frame({ onSignOut }: { onSignOut: () => void }): ReactNode {
  const path = usePathname();
  const route = routeOf(path);
  const isStale = useIsStale();
  const user = useAccess().data?.user;
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  // A new page starts at its top, for eyes and for the keyboard, as one that was loaded would.
  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [path]);
  const current = (view: Route['view']): 'page' | undefined => (route.view === view ? 'page' : undefined);
  return (
    <>
      <FleetWatches />
      <header className="top">
        <div className="top-bar">
          <button type="button" className="skip" onClick={() => main.current?.focus()}>
            Skip to the content
          </button>
          <span className="brand">
            <Logo />
            <span className="wide-only">Umbra</span>
          </span>
          <nav aria-label="Main">
            <Link href={fleetUrl()} aria-current={current('fleet')}>
              Fleet
            </Link>
            <Link href={changeUrl()} aria-current={current('change')}>
              Change
            </Link>
          </nav>
          <button
            type="button"
            className="find-button"
            aria-label="Find"
            aria-keyshortcuts="Control+K Meta+K /"
            onClick={() => setParams({ find: '' })}
          >
            <Search aria-hidden />
            <span className="wide-only">Find anything</span>
            <kbd className="wide-only">/</kbd>
          </button>
          <span className={`live wide-only ${isStale ? 'offline' : 'healthy'}`}>{isStale ? 'Not live' : 'Live'}</span>
          <span className="user wide-only">{visible(user ?? '')}</span>
          <ThemeButton />
          <button type="button" className="quiet" aria-label="Sign out" title="Sign out" onClick={onSignOut}>
            <LogOut aria-hidden />
          </button>
        </div>
        {isStale && <StaleBanner />}
      </header>
      <main ref={main} tabIndex={-1} className={isStale ? 'page stale' : 'page'}>
        <Boundary key={path}>
          <Suspense fallback={<Loading />}>{pageOf(route)}</Suspense>
        </Boundary>
      </main>
      <Find />
      <Join />
      <Toast />
    </>
  );
}
