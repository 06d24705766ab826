"""A BM25 index of a user's corpus, on tantivy."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.text import COMPRESSIONS, bounded_lines, encoding_notice, open_text

_PASSAGE_CHARACTERS = 1200
_UNSPACED = "぀-ヿ㐀-鿿"
_WORD = re.compile(f"[{_UNSPACED}]+|[^\\W{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7]")


def terms(text: str) -> list[str]:
    """Split text into words without case or accents.

    Japanese and Chinese, which have no spaces, give overlapping pairs.
    """
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    found = []
    for word in _WORD.findall(plain):
        found += [word[n : n + 2] for n in range(len(word) - 1 or 1)] if "぀" <= word[0] <= "鿿" else [word]
    return found


def corpus_files(corpus: Path) -> list[Path]:
    """Return the text and JSON Lines files, compressed or not, and wikiextractor's, which have no suffix."""
    if corpus.is_file():
        return [corpus]
    kinds = ("", ".txt", ".md", ".json", ".jsonl", *COMPRESSIONS)
    files = [path for path in sorted(corpus.rglob("*")) if path.suffix in kinds and not path.name.startswith(".")]
    if files := [path for path in files if path.is_file()]:
        return files
    raise InputError(f"{corpus} holds no text or JSON Lines file\n  Point `corpus` at such a file or folder.")


def build_index(files: list[Path], folder: Path, advance: Callable[[int], None], encoding: str | None = None) -> int:
    """Index the files into `folder`. Returns the number of passages."""
    import tantivy

    schema = tantivy.SchemaBuilder()
    schema.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    schema.add_bytes_field("text", stored=True)
    # One thread keeps the passages in order, which is what breaks ties between equal scores.
    writer = tantivy.Index(schema.build(), path=str(folder)).writer(heap_size=500_000_000, num_threads=1)
    count = 0
    for path in files:
        for passage in _passages(path, encoding):
            writer.add_document(tantivy.Document(terms=" ".join(terms(passage)), text=passage.encode()))
            count += 1
        advance(1)
    writer.commit()
    writer.wait_merging_threads()
    return count


def _passages(path: Path, encoding: str | None) -> Iterator[str]:
    for title, paragraph in _paragraphs(path, encoding):
        for piece in re.findall(rf"\S.{{0,{_PASSAGE_CHARACTERS}}}(?=\s|$)|\S{{1,{_PASSAGE_CHARACTERS}}}", paragraph):
            yield f"{title}: {piece}" if title else piece


def _paragraphs(path: Path, encoding: str | None) -> Iterator[tuple[str, str]]:
    lines: list[str] = []
    is_json = None
    with open_text(path, str(path), encoding) as file:
        if not encoding and (notice := encoding_notice(file, str(path))):
            progress.notice(notice)
        for number, line in enumerate(map(str.strip, bounded_lines(file, str(path))), 1):
            if is_json is None and line:
                is_json = line.startswith("{") and path.suffix not in (".txt", ".md")
            if is_json and line:
                yield from _article(line, f"{path}, line {number}")
            elif line and not line.startswith(("<doc ", "</doc>")):
                lines.append(line)
            elif lines:
                yield "", " ".join(lines)
                lines = []
    if lines:
        yield "", " ".join(lines)


def _article(line: str, place: str) -> Iterator[tuple[str, str]]:
    try:
        article = orjson.loads(line)
        title, paragraphs = str(article.get("title") or ""), article["text"].splitlines()
    except (orjson.JSONDecodeError, KeyError, AttributeError):
        raise InputError(f'{place} is not a JSON object with a "text"\n  Correct or remove the line.') from None
    yield from ((title, paragraph) for paragraph in paragraphs if paragraph.strip() != title)


class CorpusIndex:
    def __init__(self, folder: Path, corpus_digest: str) -> None:
        import tantivy

        self._corpus_digest = corpus_digest
        self._index = tantivy.Index.open(str(folder))
        self._searcher = self._index.searcher()

    @property
    def cache_key(self) -> str:
        return self._corpus_digest

    def _hits(self, text: str, count: int) -> list[tuple[float, Any]]:
        from tantivy import Occur, Query

        schema = self._index.schema
        clauses = [
            (Occur.Should, Query.term_query(schema, "terms", term, "freq")) for term in dict.fromkeys(terms(text))
        ]
        return self._searcher.search(Query.boolean_query(clauses), count, count=False).hits if clauses else []

    def best_score(self, text: str) -> float:
        return max((score for score, _ in self._hits(text, 1)), default=0.0)

    def passages(self, text: str, count: int) -> list[str]:
        return [bytes(self._searcher.doc(address)["text"][0]).decode() for _, address in self._hits(text, count)]
