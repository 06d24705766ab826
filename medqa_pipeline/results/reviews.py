"""What reviewers decided about a benchmark, in sentences that quote none of it."""

from medqa_pipeline.core.text import interval, percent
from medqa_pipeline.results.queries import where
from medqa_pipeline.storage.database import Connection, rows

_VERDICTS = """
SELECT count(*) FILTER (status = 'applied' AND verdict = 'change') AS "keys corrected",
       count(*) FILTER (status = 'applied' AND verdict = 'keep') AS "keys kept",
       count(*) FILTER (status = 'applied' AND verdict = 'exclude') AS "questions excluded",
       count(*) FILTER (status = 'applied' AND about = 'reply') AS "verdicts on replies",
       count(*) FILTER (status = 'applied' AND about = 'sample') AS "marks on a random sample",
       count(*) FILTER (status IN ('out_of_turn', 'awaits_judge')) AS "marks not used yet",
       count(*) FILTER (status IN ('question_changed', 'no_such_reply')) AS "not applied, as the question or reply has changed"
FROM corrections WHERE {own}
"""
_GRADERS = {"rules": "The rules agree", "judge": "The judge agrees"}
_SAMPLES = {"doubtful": "the reviewed replies", "random": "the marks on replies drawn at random"}


def reviewed(connection: Connection, benchmark: str) -> list[str]:
    """Nothing, if it has no corrections."""
    own = where(benchmark=benchmark)
    [counts] = rows(connection, _VERDICTS.format(own=own))
    done = "; ".join(f"{what}: {count:,}" for what, count in counts.items() if count)
    return [f"Reviewed: {done}."] * bool(done) + [
        f"{_GRADERS[row['grader']]} with the reviewers on {percent(row['agreement'])} of {_SAMPLES[row['sample']]} "
        f"(n = {row['n']:,}, 95% interval {interval(row['ci_low'], row['ci_high'])}). "
        f"Right but not credited: {row['missed']:,}; credited but not right: {row['overcredited']:,}."
        for row in rows(connection, f"FROM agreement WHERE {own} AND n > 0 ORDER BY sample DESC, grader DESC")
    ]
