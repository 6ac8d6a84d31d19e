"""The `offline_store` section of feature_store.yaml."""

from typing import Annotated, Any, Literal

from feast.repo_config import FeastConfigBaseModel, RepoConfig, get_offline_config_from_type
from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from pennon._errors import InvalidArgumentError

_TYPE = "pennon.feast.LanceOfflineStore"


def _as_text(value: object) -> object:
    """YAML reads `true` and `30` as other things than text."""
    return str(value).lower() if isinstance(value, int | float) else value


_Text = Annotated[str, BeforeValidator(_as_text)]


class CatalogConfig(FeastConfigBaseModel):
    """The arguments of pennon.Catalog. Those that are not named here are its options."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True)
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
    model_config = ConfigDict(hide_input_in_errors=True)

    type: Literal["pennon.feast.LanceOfflineStore"] = "pennon.feast.LanceOfflineStore"
    catalogs: dict[str, CatalogConfig] = Field(default_factory=dict, repr=False)
    storage_options: dict[str, _Text] = Field(default_factory=dict, repr=False)
    spark_conf: dict[str, _Text] = Field(default_factory=dict, repr=False)
    fallback: dict[str, Any] = Field(default_factory=lambda: {"type": "file"}, repr=False)

    @field_validator("fallback", mode="before")
    @classmethod
    def _check_fallback(cls, section: Any) -> Any:
        section = {"type": section} if isinstance(section, str) else section
        if not isinstance(section, dict) or section.get("type") in (None, _TYPE):
            raise ValueError("fallback needs the type of another offline store")
        get_offline_config_from_type(section["type"])(**section)
        return section


def settings_of(config: RepoConfig) -> LanceOfflineStoreConfig:
    settings = config.offline_store
    if not isinstance(settings, LanceOfflineStoreConfig):
        raise InvalidArgumentError(
            f"Pennon needs `type: {_TYPE}` under offline_store in feature_store.yaml; the present "
            "store can go under its `fallback`"
        )
    return settings
