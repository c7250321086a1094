"""What a process that publishes round after round needs of a store, beside pruning."""

from collections.abc import Set

from clickrank.store.store import Store


def previous(store: Store) -> str | None:
    """The version that a rollback leads to."""
    return store._pointer().previous


def discard(store: Store, versions: Set[str]) -> None:
    """Delete these versions, but for any whose promotion still stands."""
    condemned = store._update(lambda now: now.condemning(versions - set(now.history))).pruning
    for version in condemned:
        store._storage.remove(version)
    store._update(lambda now: now.forgetting(condemned))
