"""A key that lives for as long as some worker keeps renewing it."""

from redis import Redis

_KEY = "sublod:pulse"


def show_worker(redis: Redis, seconds: float) -> None:
    redis.set(_KEY, 1, px=int(1000 * seconds))


def have_workers(redis: Redis) -> bool:
    return bool(redis.exists(_KEY))


def forget_workers(redis: Redis) -> None:
    """Living workers show themselves again at their next sweep."""
    redis.delete(_KEY)
