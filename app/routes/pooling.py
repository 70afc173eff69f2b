"""Rubin's rules for estimates that were computed elsewhere."""

from fastapi import APIRouter

from app.bodies import JsonBody, JsonBytes, describe
from sublod.analyses.estimates import pool_estimates
from sublod.schemas.pooling import Estimates, PooledEstimates

router = APIRouter(prefix="/v1/pool", tags=["pooling"])

_ESTIMATES = JsonBody[Estimates](Estimates)


@router.post("", openapi_extra=describe({"application/json": {"schema": _ESTIMATES.schema}}))
def pool(body: JsonBytes) -> PooledEstimates:
    """Pool at once, with no job and nothing stored."""
    return pool_estimates(_ESTIMATES.parse(body))
