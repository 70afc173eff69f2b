"""What an operator can set, through environment variables that start with SUBLOD_."""

from typing import Annotated

from pydantic import AnyHttpUrl, BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_Listed = BeforeValidator(
    lambda text: text.replace(",", " ").split() if isinstance(text, str) else text
)
_Secret = Annotated[
    str, Field(pattern=r"^whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SUBLOD_", env_ignore_empty=True, hide_input_in_errors=True
    )

    redis_url: str = Field(pattern=r"^(rediss?|unix)://", repr=False)
    max_upload_mb: int = Field(default=256, gt=0)
    retention_seconds: int | None = Field(default=None, gt=0)
    lease_seconds: float = Field(default=15, ge=1)
    webhook_allow: Annotated[list[AnyHttpUrl], NoDecode, _Listed] = []
    webhook_secret: Annotated[list[_Secret], NoDecode, _Listed] = Field(default=[], repr=False)

    @field_validator("webhook_secret")
    @classmethod
    def _signs_what_is_allowed(cls, secrets: list[str], given: ValidationInfo) -> list[str]:
        if given.data.get("webhook_allow") and not secrets:
            raise ValueError("It is needed with SUBLOD_WEBHOOK_ALLOW")
        return secrets


def load_settings() -> Settings:
    return Settings.model_validate({})
