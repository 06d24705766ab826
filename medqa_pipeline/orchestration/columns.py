"""Which columns each column is made from, from a metric back to the source."""

from collections.abc import Iterator, Mapping

import dagster as dg

from medqa_pipeline.core.asset_keys import BenchmarkKeys
from medqa_pipeline.orchestration.graph import Asset

# The roles that a source's columns play, by the column of `items` that they fill.
_ROLES = {
    "item_id": "id",
    "images": "image",
    **{name: name for name in ("context", "question", "options", "answer", "language")},
}
_ASKED = ("items.context", "items.question", "items.options", "images.sha256", "images.recipe")
_MADE_FROM: dict[str, dict[str, tuple[str, ...]]] = {
    "items": {"source_file": ("snapshot.path",), **dict.fromkeys(_ROLES, ())},
    "images": {"sha256": ("items.images",), "questions": ("items.images",)},
    "replies": {"request_sha256": _ASKED, "reply": _ASKED, "sent_images": ("images.prepared_sha256",)},
    "scores": {
        "item_id": ("items.item_id",),
        "language": ("items.language",),
        **dict.fromkeys(("reply", "rule", "passage"), ("replies.reply",)),
        "choice": ("replies.reply", "items.options"),
        "answer_read": ("replies.reply", "items.question"),
        "outcome": ("replies.reply", "items.options", "items.answer"),
        "token_f1": ("replies.reply", "items.answer"),
    },
    "drift": {"verdict": ("scores.choice", "scores.outcome", "scores.served_model")},
    "metrics": {
        "value": ("scores.outcome", "scores.choice", "scores.token_f1"),
        **dict.fromkeys(("ci_low", "ci_high", "n", "coverage"), ("scores.outcome",)),
        **{name: (f"scores.{name}",) for name in ("model", "condition", "draw", "language")},
    },
}


def lineage(asset: Asset) -> dict[str, list[dg.TableColumnDep]]:
    """Return the columns that each of an asset's columns is made from, one step back."""
    return {
        column: [
            dg.TableColumnDep(dg.AssetKey(up.split("/")), name)
            for stage, name in (source.split(".") for source in sources)
            for up in asset.upstream
            if up.split("/")[1:2] == [stage]
        ]
        for column, sources in _MADE_FROM.get(asset.kind.name.lower(), {}).items()
        if sources
    }


def of_items(asset: Asset, roles: Mapping[str, list[str]]) -> dg.TableColumnLineage:
    """Return the lineage of the items' columns, which is known only once the source has been read."""
    source = dg.AssetKey(BenchmarkKeys(asset.benchmark).source.split("/"))
    read = {
        column: [dg.TableColumnDep(source, name) for name in dict.fromkeys(roles[role])]
        for column, role in _ROLES.items()
        if roles.get(role)
    }
    return dg.TableColumnLineage(lineage(asset) | read)


def traced(stage: str, roles: Mapping[str, list[str]]) -> Iterator[tuple[str, str, str]]:
    """Yield each column that comes from the source: its name, the columns on the way, and the source's."""
    for column in _MADE_FROM[stage]:
        steps = [[f"{stage}.{column}"]]
        while before := [
            name for name in dict.fromkeys(sum(map(_parents, steps[-1]), ())) if not any(name in step for step in steps)
        ]:
            steps.append(before)
        filled = [name.removeprefix("items.") for step in steps for name in step if name.startswith("items.")]
        if sources := [name for own in filled for name in roles.get(_ROLES.get(own, ""), ())]:
            yield (
                column,
                " ← ".join(", ".join(step) for step in steps[1:]) or "the source",
                ", ".join(dict.fromkeys(sources)),
            )


def _parents(column: str) -> tuple[str, ...]:
    stage, name = column.split(".")
    return _MADE_FROM.get(stage, {}).get(name, ())
