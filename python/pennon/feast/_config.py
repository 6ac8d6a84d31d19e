"""The `offline_store` section of feature_store.yaml."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from feast import data_source
from feast.protos.feast.core.DataSource_pb2 import DataSource as DataSourceProto
from feast.repo_config import FeastConfigBaseModel, RepoConfig, get_offline_config_from_type
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from pennon._errors import InvalidArgumentError

_TYPE = "pennon.feast.LanceOfflineStore"


def _as_text(value: object) -> object:
    """YAML reads `true` and `30` as other things than text."""
    return str(value).lower() if isinstance(value, int | float) else value


_Text = Annotated[str, BeforeValidator(_as_text)]


class CatalogConfig(FeastConfigBaseModel):
    """The arguments of pennon.Catalog. Those that are not named here are its options."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _Text]

    type: Literal["dir", "rest", "polaris"]
    storage_options: dict[str, _Text] = Field(default_factory=dict)
    headers: dict[str, _Text] = Field(default_factory=dict)

    def options(self) -> dict[str, str]:
        storage = {f"storage.{key}": value for key, value in self.storage_options.items()}
        headers = {f"headers.{key}": value for key, value in self.headers.items()}
        return {**self.__pydantic_extra__, **storage, **headers}


class LanceOfflineStoreConfig(FeastConfigBaseModel):
    """Holds all that may be secret, since nothing of it is stored in the registry."""

    __module__ = "pennon.feast"  # where Feast looks for the store

    type: Literal["pennon.feast.LanceOfflineStore"] = "pennon.feast.LanceOfflineStore"
    catalogs: dict[str, CatalogConfig] = Field(default_factory=dict, repr=False)
    storage_options: dict[str, _Text] = Field(default_factory=dict, repr=False)
    spark_conf: dict[str, _Text] = Field(default_factory=dict, repr=False)
    fallback: dict[str, Any] = Field(default_factory=lambda: {"type": "file"}, repr=False)
    widen_numbers: bool = False

    @field_validator("fallback", mode="before")
    @classmethod
    def _check_fallback(cls, section: Any) -> Any:
        section = {"type": section} if isinstance(section, str) else section
        if not isinstance(section, dict) or section.get("type") in (None, _TYPE):
            raise ValueError("fallback needs the type of another offline store")
        get_offline_config_from_type(section["type"])(**section)
        return section

    @model_validator(mode="wrap")
    @classmethod
    def _hide_values(cls, section: Any, validate: Callable[[Any], Any]) -> Any:
        """Feast's own model prints the value of each error, whatever hide_input_in_errors says."""
        try:
            return validate(section)
        except ValidationError as error:
            problems = [
                InitErrorDetails(
                    type=PydanticCustomError(problem["type"], problem["msg"]),
                    loc=problem["loc"],
                    input="hidden",
                )
                for problem in error.errors()
            ]
        raise ValidationError.from_exception_data(cls.__name__, problems)


def find_settings(config: RepoConfig) -> LanceOfflineStoreConfig | None:
    """Feast's HybridOfflineStore hands each of its stores the section that lists them all."""
    section = config.offline_store
    if isinstance(section, LanceOfflineStoreConfig):
        return section
    for store in getattr(section, "offline_stores", None) or []:
        if store.type == _TYPE:
            return LanceOfflineStoreConfig(**store.conf)
    return None


def settings_of(config: RepoConfig) -> LanceOfflineStoreConfig:
    settings = find_settings(config)
    if settings is None:
        raise InvalidArgumentError(
            f"Pennon needs `type: {_TYPE}` under offline_store in feature_store.yaml; the present "
            "store can go under its `fallback`"
        )
    return settings


def register_with_hybrid_store() -> None:
    """It routes by the type of a source, and has no store for the one that all plugins share."""
    data_source._DATA_SOURCE_FOR_OFFLINE_STORE.setdefault(DataSourceProto.CUSTOM_SOURCE, _TYPE)
