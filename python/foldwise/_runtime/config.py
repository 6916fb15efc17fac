"""The settings of the drop-ins."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_defaults = {"exact_random_state": False}
_overrides: ContextVar[dict[str, bool] | None] = ContextVar("foldwise_config", default=None)


def get_config() -> dict[str, bool]:
    """The current settings, by the names that `set_config` takes."""
    return dict(_overrides.get() or _defaults)


def set_config(*, exact_random_state: bool | None = None) -> None:
    """Changes the settings of every thread, or of the enclosing `config_context`. None keeps a setting.

    With `exact_random_state`, every estimator whose result depends on random draws or tie-breaks is fitted by
    its own library, so that its scores are exactly scikit-learn's.
    """
    if exact_random_state is None:
        return
    if exact_random_state not in (True, False):
        raise TypeError(f"exact_random_state must be True, False or None, not {exact_random_state!r}.")
    (_overrides.get() or _defaults)["exact_random_state"] = bool(exact_random_state)


@contextmanager
def config_context(*, exact_random_state: bool | None = None) -> Iterator[None]:
    """As `set_config`, for the current thread and until the `with` block ends."""
    token = _overrides.set(get_config())
    try:
        set_config(exact_random_state=exact_random_state)
        yield
    finally:
        _overrides.reset(token)
