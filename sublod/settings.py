"""What an operator can set, through environment variables that start with SUBLOD_."""

import hashlib
import ipaddress
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AnyHttpUrl, BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

DEFAULT_OWNER = "default"  # of all that is stored while the service has no keys


def _split(text: Any) -> Any:
    return text.replace(",", " ").split() if isinstance(text, str) else text


_Listed = BeforeValidator(_split)
_BASE64 = r"([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_Secret = Annotated[str, Field(pattern=f"^whsec_{_BASE64}$")]
_Key = Annotated[str, Field(pattern=r"^([A-Za-z0-9_.-]{1,64}:)?[!-9;-~]{16,}$")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SUBLOD_", env_ignore_empty=True, hide_input_in_errors=True
    )

    redis_url: str = Field(pattern=r"^(rediss?|unix)://", repr=False)
    api_keys: Annotated[list[_Key], NoDecode, _Listed] = Field(default=[], repr=False)
    max_upload_mb: int = Field(default=256, gt=0)
    max_active_jobs: int = Field(default=10_000, gt=0)
    max_requests_per_second: float = Field(default=5000, gt=0)
    job_seconds: float = Field(default=172_800, gt=0)
    unit_memory_mb: int | None = Field(default=None, gt=0)
    store_memory_mb: int | None = Field(default=None, ge=16)
    retention_seconds: int | None = Field(default=None, gt=0)
    lease_seconds: float = Field(default=15, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    webhook_allow: Annotated[list[AnyHttpUrl], NoDecode, _Listed] = []
    webhook_secret: Annotated[list[_Secret], NoDecode, _Listed] = Field(default=[], repr=False)

    @field_validator("webhook_secret")
    @classmethod
    def _signs_what_is_allowed(cls, secrets: list[str], given: ValidationInfo) -> list[str]:
        if given.data.get("webhook_allow") and not secrets:
            raise ValueError("It is needed with SUBLOD_WEBHOOK_ALLOW")
        return secrets

    @property
    def owners(self) -> dict[str, str]:
        """By key. One with no name is an owner of its own."""
        named = (entry.rpartition(":") for entry in self.api_keys)
        return {
            key: name or hashlib.sha256(key.encode()).hexdigest()[:16] for name, _, key in named
        }


@lru_cache
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def load_settings() -> Settings:
    return Settings.model_validate({})
