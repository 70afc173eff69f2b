"""The estimates in any job's result, as one flat table."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from sublod.tables.as_text import as_read
from sublod.tables.export.frames import Download, Style
from sublod.tables.table import Table

Row = dict[str, Any]
_FIGURES = ("mean", "sd", "geometric_mean", "meanlog", "median")
_COUNTS = ("n", "n_detected", "n_left", "n_interval", "n_right", "n_missing")


def estimates(result: Row, table: Table | None) -> Download:
    """A row that is about one sample has its `.id`, and with `table` its identifiers too."""
    rows = list(_ROWS[result["kind"]](result))
    frame = pl.from_dicts(rows, infer_schema_length=None) if rows else pl.DataFrame({"term": []})
    frame = frame.with_columns(pl.col(pl.Null).cast(pl.String))
    if table and ".id" in frame.columns:
        labels = [each for each in table.columns if each.role in ("identifier", "factor")]
        for column in (each for each in labels if each.name not in frame.columns):
            cells = as_read(column).gather(frame[".id"] - 1).alias(column.name)
            frame.insert_column(
                frame.width if column.role == "factor" else frame.columns.index(".id") + 1, cells
            )

    def pieces(style: Style) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame({column.name: style(column) for column in frame})

    return Download(frame.height, pieces)


def _pooled(result: Row) -> Iterator[Row]:
    for analysis in result["analyses"]:
        yield from _terms({"analysis": analysis["formula"]}, analysis)
    for panel in result.get("panels", []):
        for member in panel["analytes"]:
            yield from _terms({"analysis": panel["formula"], "analyte": member["name"]}, member)
    for derived in result.get("derived", []):
        about = {
            "analysis": derived["name"] or operand_label(derived["of"]),
            "term": derived["statistic"],
        }
        for row in derived["pooled"]:
            yield about | row | {"group": group_label(row["group"])}
        for row in derived["samples"]:
            yield about | {".id": row.pop("row")} | row
        if derived["error"]:
            yield about | {"error": derived["error"]}


def _terms(about: Row, fitted: Row) -> Iterator[Row]:
    yield from (about | row for row in fitted["pooled"])
    yield from (
        about
        | {
            "term": f"{t['term']} (all levels)",
            **{k: t[k] for k in ("p_value", "q_value") if k in t},
        }
        for t in fitted["tests"]
    )
    if fitted["error"]:
        yield about | {"error": fitted["error"]}


def operand_label(of: str | list[str] | dict[str, float]) -> str:
    if isinstance(of, dict):
        return " + ".join(f"{weight:g} * {name}" for name, weight in of.items())
    return of if isinstance(of, str) else " + ".join(of)


def group_label(levels: dict[str, str | None]) -> str | None:
    return (
        ", ".join(
            f"{name} {'is missing' if level is None else f'= {level}'}"
            for name, level in levels.items()
        )
        or None
    )


def _fit(result: Row) -> Iterator[Row]:
    return ({"analysis": result["formula"]} | row for row in result["coefficients"])


def _correlate(result: Row) -> Iterator[Row]:
    return (
        {k: v for k, v in pair.items() if k not in ("means", "sds")} for pair in result["pairs"]
    )


def _describe(result: Row) -> Iterator[Row]:
    for summary in result["summaries"]:
        about = {key: summary[key] for key in ("analyte", "unit", *_COUNTS)}
        about["group"] = group_label(summary["group"])
        methods = [method for method in ("mle", "kaplan_meier", "ros") if summary[method]]
        yield from [about] * (not methods)
        for method in methods:
            own = summary[method]
            figures = {name: own[name] for name in _FIGURES} | {"ucl95": {"estimate": own["ucl95"]}}
            figures |= {f"quantile {each.pop('p'):g}": each for each in own["quantiles"]}
            for name, figure in figures.items():
                # A bound such as <0.5 has a column of its own, so that the others hold numbers.
                cells = {f"{k}_bound" if isinstance(v, str) else k: v for k, v in figure.items()}
                yield about | {"method": method, "statistic": name} | dict.fromkeys(figure) | cells


def _predict(result: Row) -> Iterator[Row]:
    names = {"predictions": "prediction", "lower": "lower", "upper": "upper", "labels": "label"}
    columns = {name: result[key] for key, name in names.items() if result[key]}
    columns |= {f"p({label})": own for label, own in (result["probabilities"] or {}).items()}
    if result["sets"]:
        columns["set"] = ["; ".join(each) for each in result["sets"]]
    for index, cells in enumerate(zip(*columns.values(), strict=True), 1):
        yield {".id": index} | dict(zip(columns, cells, strict=True))


_ROWS: dict[str, Callable[[Row], Iterator[Row]]] = {
    "impute": _pooled,
    "pool": _pooled,
    "fit": _fit,
    "correlate": _correlate,
    "describe": _describe,
    "train": lambda result: iter(result["candidates"]),
    "predict": _predict,
}
