"""What an operator can set, through environment variables that start with SUBLOD_."""

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SUBLOD_", env_ignore_empty=True)

    redis_url: str = Field(pattern=r"^(rediss?|unix)://", repr=False)
    max_upload_mb: int = Field(default=256, gt=0)
    retention_seconds: int | None = Field(default=None, gt=0)
    lease_seconds: float = Field(default=15, ge=1)


def load_settings() -> Settings:
    return Settings.model_validate({})
