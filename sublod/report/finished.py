"""A successful job, wherever its stored parts lie: in Redis, in memory or in a file."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Any

import polars as pl
from pydantic import BaseModel

from sublod.analyses.inputs import set_name, stored_sets
from sublod.analyses.stages import Load
from sublod.codec import unpack
from sublod.errors import InputError, NotFoundError
from sublod.schemas.jobs import TABLES
from sublod.schemas.learning import PredictResult, SelectiveResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import ImputeResult, PooledResult, PoolResult
from sublod.stats.arrays import Floats
from sublod.tables.export import frames
from sublod.tables.export.estimates import estimates
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

_OF_IMPUTATIONS = ImputeResult | SelectiveResult | PoolResult
AnyResult = (
    _OF_IMPUTATIONS | FitResult | CorrelateResult | DescribeResult | TrainResult | PredictResult
)
_RESULTS: dict[str, type[BaseModel]] = {
    "impute": ImputeResult,
    "pool": PoolResult,
    "fit": FitResult,
    "correlate": CorrelateResult,
    "describe": DescribeResult,
    "train": TrainResult,
    "predict": PredictResult,
}


def read_result(text: bytes) -> Any:
    """One of AnyResult."""
    fields = json.loads(text)
    is_selective = fields["kind"] == "impute" and "chosen" in fields
    return (SelectiveResult if is_selective else _RESULTS[fields["kind"]]).model_validate(fields)


def confidence_of(result: AnyResult) -> float:
    """An impute or pool job has a level for each question, and none of its own."""
    return float(result.provenance.settings.get("confidence", 0.95))


class Finished:
    def __init__(self, kind: str, id: str, load: Load) -> None:
        self.kind, self.id, self.load = kind, id, load

    @cached_property
    def json(self) -> bytes:
        return self.load(self.id, "result")

    @cached_property
    def result(self) -> AnyResult:
        result: AnyResult = read_result(self.json)
        return result

    @cached_property
    def table(self) -> Table | None:
        """A pool job has only its source's, and may outlive it."""
        source = self.result.provenance.settings["imputation"] if self.kind == "pool" else self.id
        with suppress(NotFoundError):
            return unpack(Table, self.load(source, "table"))
        return None

    def imputations(self, analysis: int = 0) -> Imputations:
        sets = (
            stored_sets(self.result) if analysis and isinstance(self.result, PooledResult) else [0]
        )
        if not 0 <= analysis < len(sets):
            raise NotFoundError(f"The job has {len(sets)} analyses, from 0.", "no_imputations")
        return unpack(Imputations, self.load(self.id, set_name(sets[analysis])))

    @cached_property
    def traces(self) -> dict[str, Floats]:
        with suppress(NotFoundError):
            return unpack(dict[str, Floats], self.load(self.id, "traces"))
        return {}

    def stacked(
        self, long: bool = False, original: bool = False, analysis: int = 0
    ) -> frames.Download:
        if original and long:
            message = "A long table holds the original in lower and upper."
            raise InputError("invalid_request", message, field="include_original")
        return frames.stacked(
            self._table_for("imputations"), self.imputations(analysis), long, original
        )

    def completed(self, long: bool = False, confidence: float = 0.9) -> frames.Download:
        level = confidence if long and isinstance(self.result, ImputeResult) else None
        return frames.completed(self._table_for("completed"), self._first_set, long, level)

    def estimates(self) -> frames.Download:
        result = json.loads(self.json)
        by_sample = self.kind == "predict" or any(d["samples"] for d in result.get("derived", []))
        return estimates(result, self.table if by_sample else None)

    def sheets(self) -> dict[str, frames.Download]:
        """Of the workbook. One that does not fit is left out, so the first is small."""
        sheets = {"estimates": self.estimates()}
        if "completed" in TABLES.get(self.kind, ()):
            sheets |= {"completed": self.completed(), "cells": self.completed(long=True)}
            sheets = dict(list(sheets.items())[not sheets["estimates"].rows :])
        notes = [(each.code, each.message) for each in self.result.notices]
        notes += [(key, json.dumps(own)) for key, own in self.result.provenance]
        frame = pl.DataFrame(notes, schema=["about", "text"], orient="row")
        return sheets | {"notices": frames.Download(len(notes), lambda _: iter([frame]))}

    @cached_property
    def _first_set(self) -> Imputations:
        return self.imputations()

    def _table_for(self, name: str) -> Table:
        if name not in TABLES.get(self.kind, ()) or self.table is None:
            raise NotFoundError(f"A {self.kind} job has no {name} table.", "no_imputations")
        return self.table
