"""Reads the arguments that scikit-learn's three functions share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import LeaveOneOut
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from daskresample.core.arguments import MAX_DRAWS
from daskresample.core.rows import Array
from daskresample.engine.runtime.serialization import pack
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.model_parts import parts_of
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.listed import ListedSplits
from daskresample.schemes.splits import Kind, Splits

_CALLEES = {"splitter": "split", "estimator": "fit", "scorer": "score"}
_EXACT_SOLVERS = ("auto", "cholesky", "cyclic", "lbfgs", "lsqr", "newton-cg", "newton-cholesky", "sparse_cg", "svd")


def route(
    owner: str, params: Mapping[str, Any] | None, groups: Any, **consumers: Any
) -> dict[str, dict[str, Any]] | None:
    """The keywords for each of ``splitter``, ``estimator`` and ``scorer``.

    ``None`` if some were not requested. scikit-learn's own function then refuses the call, in its release's words.
    """
    if not get_config()["enable_metadata_routing"]:
        return {"splitter": {"groups": groups}, "estimator": dict(params or {}), "scorer": {}}
    router = MetadataRouter(owner=owner)
    for role, consumer in consumers.items():
        router.add(**{role: consumer}, method_mapping=MethodMapping().add(caller="fit", callee=_CALLEES[role]))
    try:
        routed = process_routing(router, "fit", **(params or {}))
    except UnsetMetadataPassedError:
        return None
    return {role: dict(routed[role][_CALLEES[role]]) for role in consumers}


def as_splits(cv: Any, pairs: Iterable[Any], n_rows: int) -> Splits:
    """The splits that ``cv`` yields as ``pairs``, in memory linear in the rows where they are a partition."""
    if type(cv) is not LeaveOneOut:
        return UncheckedSplits(pairs, n_rows)
    next(iter(pairs))  # Only for the splitter's own errors and warnings.
    return EachRow(n_rows)


class UncheckedSplits(ListedSplits):
    """Listed splits that keep a faulty pair as it came, since scikit-learn lets that one fold fail."""

    _faulty = False

    def _check_pair(self, i: int, pair: Any) -> tuple[Array | None, Array]:
        train, test = pair
        try:
            return super()._check_pair(i, (train, test))
        except ValueError:
            self._faulty = True
            return np.asarray(train), np.asarray(test)

    def _infer_kind(self) -> Kind:
        return "holdout" if self._faulty else super()._infer_kind()


def choose_engine(engine: Engine | None, n_jobs: int | None, verbose: int, estimator: Any, *cargo: Any) -> Engine:
    """The engine for a call. ``n_jobs`` counts only where ``engine`` names neither a client nor workers.

    Args:
        cargo: Whatever must travel to the workers with the estimator.
    """
    workers = effective_n_jobs(n_jobs)
    chosen = Engine(progress=bool(verbose)) if engine is None else check_engine(engine)
    if chosen.on_error == "skip":
        raise ValueError(
            "scikit-learn's functions return every fold, so none can be skipped. Got Engine(on_error='skip'). "
            "Leave that out; error_score says what a failed fold scores."
        )
    if chosen.client is not None or chosen.workers is not None:
        return chosen
    if getattr(get_active_backend()[0], "supports_sharedmem", False):  # joblib's threads, or no pool at all.
        return replace(
            chosen, workers=1, batch_size=MAX_DRAWS if _follows_global_seed(estimator) else chosen.batch_size
        )
    if n_jobs == -1:
        return chosen
    if n_jobs is not None and workers > 1:
        return replace(chosen, workers=workers)
    # scikit-learn would stay in this process, and some scripts count on that.
    if _follows_global_seed(estimator):
        return replace(chosen, workers=1, batch_size=MAX_DRAWS)  # One batch, since only a batch keeps its order.
    return chosen if n_jobs is None and _travels(estimator, cargo) else replace(chosen, workers=1)


def _follows_global_seed(estimator: Any) -> bool:
    """Whether ``np.random.seed`` was called and decides the fits, so that they must run here and in order."""
    seeded = np.random.get_bit_generator().seed_seq is None  # type: ignore[attr-defined]
    return seeded and any(_draws_at_random(part) for part, _ in parts_of(estimator))


def _draws_at_random(part: Any) -> bool:
    if getattr(part, "random_state", 0) is not None:
        return False
    if hasattr(part, "get_n_splits"):
        return bool(getattr(part, "shuffle", True))
    solver = getattr(part, "solver", getattr(part, "selection", None))
    return not (type(part).__module__.startswith("sklearn.linear_model") and solver in _EXACT_SOLVERS)


def _travels(*cargo: Any) -> bool:
    try:
        pack(cargo)
    except TypeError:
        return False
    return True
