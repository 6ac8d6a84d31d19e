"""Where a view's work runs: which of Pennon's engines reads it, and which of Feast's materializes.

Feast's registry has no place for a view's `batch_engine`. So its type is stored as a tag, which a
release that does not know it refuses.
"""

from __future__ import annotations

import logging
from typing import Any

from feast import FeatureView, RepoConfig
from feast.repo_config import BATCH_ENGINE_CLASS_FOR_TYPE

from pennon._errors import InvalidArgumentError

ENGINE_TAG = "pennon.engine"
MATERIALIZE_ENGINE_TAG = "pennon.materialize_engine"
BATCH_ENGINE_TAG = "pennon.batch_engine"

_log = logging.getLogger("pennon.feast")
_SPARK = "spark.engine"
_SPELLINGS = {
    "spark": _SPARK,
    "native": "local",
    **{BATCH_ENGINE_CLASS_FOR_TYPE[name]: name for name in (_SPARK, "local")},
}


def engine_name(view: FeatureView, *, materializing: bool = False, default: str = "native") -> str:
    """The engine that reads the view: "native" or "spark"."""
    tags = {k: v for k, v in view.tags.items() if k.startswith("pennon.") and k != BATCH_ENGINE_TAG}
    for key, value in tags.items():
        if key not in (ENGINE_TAG, MATERIALIZE_ENGINE_TAG) or value not in ("native", "spark"):
            raise InvalidArgumentError(
                f"the feature view {view.name!r} has the tag {key}={value!r}; {ENGINE_TAG} and "
                f"{MATERIALIZE_ENGINE_TAG} can each be 'native' or 'spark'"
            )
    kind = batch_engine_of(view)
    own = kind and ("spark" if kind == _SPARK else "native")
    if materializing:
        return str(tags.get(MATERIALIZE_ENGINE_TAG) or own or tags.get(ENGINE_TAG) or default)
    return str(tags.get(ENGINE_TAG) or own or default)


def batch_engine_of(view: FeatureView) -> str | None:
    """The type of the view's own compute engine, from its definition or from the registry."""
    section = _as_section(getattr(view, "batch_engine", None) or {})
    kind = section.get("type", view.tags.get(BATCH_ENGINE_TAG))
    if kind is None:
        return None
    name = _SPELLINGS.get(str(kind), str(kind))
    if name not in BATCH_ENGINE_CLASS_FOR_TYPE and not ("." in name and name.endswith("Engine")):
        raise InvalidArgumentError(
            f"the feature view {view.name!r} has a batch_engine of the type {kind!r}; use 'local', "
            f"{_SPARK!r} or another of Feast's compute engines"
        )
    return name


def store_batch_engine(view: FeatureView) -> None:
    """Only the type: the other settings may be secret."""
    if (kind := batch_engine_of(view)) is not None:
        view.tags = {**view.tags, BATCH_ENGINE_TAG: kind}
    if lost := sorted(_as_section(getattr(view, "batch_engine", None) or {}).keys() - {"type"}):
        _log.warning(
            "The registry keeps only the type of the batch_engine of %r; move %s to "
            "feature_store.yaml",
            view.name,
            ", ".join(lost),
        )


def compute_section(config: RepoConfig, view: FeatureView | None = None) -> dict[str, Any]:
    """The project's `batch_engine` section, unless the view has an engine of another type."""
    section = _as_section(config.batch_engine_config)
    section["type"] = _SPELLINGS.get(section.get("type", ""), section.get("type"))
    own = None if view is None else batch_engine_of(view)
    return section if own in (None, section["type"]) else {"type": own}


def computes_on_spark(config: RepoConfig, view: FeatureView | None = None) -> bool:
    return bool(compute_section(config, view)["type"] == _SPARK)


def _as_section(section: Any) -> dict[str, Any]:
    return {"type": section} if isinstance(section, str) else dict(section)
