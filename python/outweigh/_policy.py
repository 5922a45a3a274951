"""Loading a policy, and all that it does beyond a plain decision."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Generic

from . import _native, _watch
from ._connection import Connection, Location, locate
from ._errors import InputError, PolicyError, StoreError
from ._explanation import Explanation
from ._generics import OptionT, OutcomeT, OutputsT, StateT
from ._json import dumps, loads
from ._native import Decision, Files, LoadedPolicy

Scorer = Callable[[dict[str, Any], dict[str, Any]], float]


def _score(scorer: Scorer, state: str, option: str) -> float:
    return scorer(json.loads(state), json.loads(option))


@dataclass(frozen=True)
class _Origin:
    """What `load` was given, in a form that can be pickled."""

    path: str
    profile: str | None
    params: str | None
    params_file: str | None
    store: str | None
    model: tuple[str, str] | None
    scorers: dict[str, Scorer]
    candidate: str | None = None
    share: float | None = None
    test: bool = False

    def hosted(self) -> list[tuple[str, Callable[[str, str], float]]]:
        return [(name, partial(_score, scorer)) for name, scorer in self.scorers.items()]

    def load(self, files: Files, test: bool) -> tuple[LoadedPolicy, LoadedPolicy | None]:
        """Returns the policy and its candidate."""

        def load(path: str) -> LoadedPolicy:
            loaded = LoadedPolicy.load(
                files, path, self.profile, self.params, self.params_file, self.hosted()
            )
            if self.model:
                loaded.check_model(*self.model)
            if test:
                passes, report = loaded.test(None, 0)
                if not passes:
                    raise PolicyError(report)
            return loaded

        return load(self.path), load(self.candidate) if self.candidate else None


def _policy_file(path: Location) -> str:
    return os.path.abspath(os.path.join(path, "policy.yaml") if os.path.isdir(path) else path)


def _describe(model: type) -> tuple[str, str]:
    from pydantic import TypeAdapter

    return model.__name__, json.dumps(TypeAdapter(model).json_schema(mode="serialization"))


def load(
    path: Location,
    *,
    profile: str | None = None,
    params: Mapping[str, Any] | Location | None = None,
    store: Location | None = None,
    state: type | None = None,
    scorers: Mapping[str, Scorer] | None = None,
    candidate: Location | None = None,
    share: float | None = None,
    watch: bool = False,
    test: bool = False,
) -> "Policy[StateT, OptionT, OutputsT, OutcomeT]":
    """Reads, checks and compiles a policy, or raises `PolicyError`.

    `params` is a mapping, or a file of them, to lay over the policy's own. `store` is a SQLite file, a
    `postgres://` URL or `:memory:`. `state` is a pydantic model, a dataclass or a TypedDict to check against
    the schema, which needs pydantic. `scorers` adds functions of the state and the option, by name.

    `candidate` is another policy, which decides for `share` percent of the sessions, or else runs in shadow.
    With `watch`, both are reloaded when their files change. With `test`, every version must pass its tests.
    """
    if share is not None and not (candidate and 0 <= share <= 100):
        raise ValueError("`share` is a percentage from 0 to 100, and needs a `candidate`")
    params_file = os.path.abspath(params) if isinstance(params, str | os.PathLike) else None
    origin = _Origin(
        path=_policy_file(path),
        profile=profile,
        params=None if params is None or params_file else dumps(params),
        params_file=params_file,
        store=None if store is None else locate(store),
        model=None if state is None else _describe(state),
        scorers=dict(scorers or {}),
        candidate=None if candidate is None else _policy_file(candidate),
        share=share,
        test=test,
    )
    files = Files()
    policy = _assemble(origin, *origin.load(files, test))
    policy._files = files
    if watch:
        _watch.watch(policy)
    return policy


def _assemble(origin: _Origin, loaded: LoadedPolicy, candidate: LoadedPolicy | None) -> "AnyPolicy":
    policy: AnyPolicy = Policy(loaded, origin)
    if candidate:
        policy._serve(loaded, candidate)
    return policy


def _unpickle(origin: _Origin, packed: str, packed_candidate: str | None = None) -> "Policy":
    candidate = LoadedPolicy.unpack(packed_candidate, origin.hosted()) if packed_candidate else None
    return _assemble(origin, LoadedPolicy.unpack(packed, origin.hosted()), candidate)


class Policy(_native.Decider[StateT, OptionT, OutputsT], Generic[StateT, OptionT, OutputsT, OutcomeT]):
    """A loaded policy, from `load`. Threads and forked processes may share it, and it can be pickled."""

    def __new__(cls, loaded: LoadedPolicy, origin: _Origin) -> "Policy[StateT, OptionT, OutputsT, OutcomeT]":
        return super().__new__(cls, loaded, origin.store)

    def __init__(self, loaded: LoadedPolicy, origin: _Origin) -> None:
        self._loaded = loaded
        self._origin = origin
        journal = self._open_journal()
        self._journal = Connection(lambda: journal, close=_native.Journal.close)
        self._files = Files()
        self._reload_error: PolicyError | None = None
        # It serves as a lock that a fork waits for.
        self._reloading = Connection(lambda: True, stored=False)

    def _decide_locked(self, state: object, context: _native.Context, position: int) -> Decision:
        """Called by `decide` for a request that uses the journal or has an idempotency key."""
        text, connection = dumps(state), self._journal
        response, unstored = connection.use(lambda journal: journal.decide(text, context, position))
        data = loads(response)

        def explain_stored(why_not: str | None) -> Explanation:
            explanation: Explanation = connection.use(
                lambda journal: journal.explain(data["id"], text, why_not)
            )
            return explanation

        return Decision(data, explain_stored if "id" in data else unstored.explain)

    @property
    def name(self) -> str:
        return self._loaded.name()

    @property
    def params(self) -> dict[str, Any]:
        """With the profile's, and any that `load` was given."""
        return loads(self._loaded.params())

    def record(self, id: str | None, outcome: OutcomeT, *, used: OptionT | None = None) -> dict[str, Any]:
        """Takes a decision's outcome, and gives its `reward`, `terms` and `alerts`.

        `used` is the option that ran, if it was a fallback and not the choice.
        """
        return self._report(id, outcome=outcome, used=used)

    def record_attempts(self, id: str | None, attempts: Iterable[tuple[OptionT, OutcomeT]]) -> dict[str, Any]:
        """Takes the options that were tried after a decision, in order, each with its outcome."""
        return self._report(id, attempts=[{"option": option, "outcome": it} for option, it in attempts])

    def amend(self, id: str | None, fields: object) -> dict[str, Any]:
        """Merges later fields, such as a rating, into the last outcome that was recorded for a decision."""
        return self._report(id, amend=True, outcome=fields)

    def _report(self, id: str | None, **fields: object) -> dict[str, Any]:
        if not self._takes_outcomes():
            raise StoreError("outcomes need a store: load the policy with `store=`")
        if id is None:
            raise InputError("this decision has no id, since it wasn't stored")
        report = dumps({"id": id, **fields})
        return loads(self._journal.use(lambda journal: journal.record(report)))

    def counters(
        self, name: str | None = None, *, time: float | str | datetime | None = None
    ) -> list[dict[str, Any]]:
        """The `name`, `key` and `value` of each key that isn't 0, at `time` or else at the present."""
        values: list[dict[str, Any]] = json.loads(
            self._journal.use(lambda journal: journal.counters(name, time))
        )
        return values

    def set_counter(self, name: str, key: object, value: float, *, reason: str | None = None) -> float:
        """Sets one key of a counter, journals the correction, and gives the value that the key had.

        The key of a counter without `by` is `None`.
        """
        correction = dumps({"name": name, "key": key, "value": value, "reason": reason})
        before: float = self._journal.use(lambda journal: journal.set_counter(correction))
        return before

    def reload(self, *, test: bool = False) -> None:
        """Reads its files and any candidate's again, or raises `PolicyError` and keeps the last good policy.

        With `test`, here or in `load`, the new policy must also pass its cases and invariants.
        """
        self._reloading.use(lambda _: self._load_again(test or self._origin.test, needs_stillness=False))

    def _poll(self) -> None:
        if self._reloading.use(lambda _: self._files.poll()):
            self._reloading.use(lambda _: self._load_again(self._origin.test, needs_stillness=True))

    def _load_again(self, test: bool, *, needs_stillness: bool) -> None:
        files = Files()
        try:
            loaded, candidate = self._origin.load(files, test)
            # If a file changed while it was being loaded, a later poll tries again.
            if needs_stillness and not files.are_unchanged():
                return
            self._serve(loaded, candidate)
        except PolicyError as error:
            self._files, self._reload_error = files, error
            raise
        self._files, self._reload_error = files, None

    def _serve(self, loaded: LoadedPolicy, candidate: LoadedPolicy | None) -> None:
        if candidate:
            self._start_trial(loaded, candidate, self._origin.share)
        else:
            self._reload(loaded)
        self._loaded = loaded

    @property
    def reload_error(self) -> PolicyError | None:
        """Why the last reload was refused, or None if it wasn't."""
        return self._reload_error

    def test(self, *, states: int | None = None, seed: int = 0) -> None:
        """Runs the cases and tries the invariants, as `outweigh test` does, or raises `AssertionError`."""
        __tracebackhide__ = True
        passes, report = self._loaded.test(states, seed)
        if not passes:
            raise AssertionError(report)

    def __reduce__(self) -> tuple[Any, ...]:
        candidate = self._pack_candidate(os.path.dirname(self._origin.candidate or ""))
        return _unpickle, (self._origin, self._pack(os.path.dirname(self._origin.path)), candidate)

    def __repr__(self) -> str:
        return f"<outweigh.Policy {self.name!r}>"


AnyPolicy = Policy[Any, Any, Any, Any]
