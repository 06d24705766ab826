"""The published tables, each described once. Their SQL, their assets' schemas and docs/tables.md follow."""

from medqa_pipeline.core.tables import figures, items, provenance, scores
from medqa_pipeline.core.tables.columns import Table

TABLES = {
    table.name: table
    for module in (items, scores, figures, provenance)
    for table in vars(module).values()
    if isinstance(table, Table)
}
