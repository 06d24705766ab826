"""Which files of a folder or a Hub repository hold the splits and subsets that were asked for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from medqa_pipeline.benchmarks.expectations import INTACT
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.inputs.tables import SUFFIXES

_SAME_SPLIT = {"training": "train", "testing": "test"} | dict.fromkeys(
    ["val", "valid", "validate", "dev"], "validation"
)
_SPLIT_WORD = re.compile(rf"(?<![a-z])(?:train|test|validation|{'|'.join(_SAME_SPLIT)})(?![a-z])")
_SUFFIX = re.compile(r"(\.[a-z]\w*){1,2}$")
_SHARD = re.compile(r"(?P<stem>.*?)(?P<number>\d{1,9})(?:-of-(?P<count>\d{1,9})(?:-[0-9a-f]+)?)?(?P<suffix>\.[\w.]+)")
_NO_QUESTIONS = re.compile(r"\.txt$|(^|/)(dataset_infos?|dataset_dict|state|croissant)\.json$")


class _Part(NamedTuple):
    file: str
    subset: str
    split: str
    """As the path spells it, such as `test_hard`. Empty if the path names none."""


def splits_in(text: str) -> set[str]:
    """Return the usual splits that the text names, each in one spelling."""
    return {_SAME_SPLIT.get(word, word) for word in _SPLIT_WORD.findall(text.lower())}


def best_for(split: str, names: Iterable[str]) -> list[str]:
    """Return the names that match a split best: exactly, else by a synonym, else by containing such a word."""
    split, names = split.lower(), list(dict.fromkeys(names))
    same = _SAME_SPLIT.get(split, split)
    return (
        [name for name in names if name == split]
        or [name for name in names if _SAME_SPLIT.get(name, name) == same]
        or [name for name in names if split in _SPLIT_WORD.findall(name)]
        or [name for name in names if same in splits_in(name)]
    )


def part_of(file: str) -> _Part:
    *folders, name = file.lower().split("/")
    shard = _SHARD.fullmatch(name)
    stem = (
        shard["stem"].rstrip("-_.")
        if shard and (shard["count"] or shard["stem"][-1:] in "-_")
        else _SUFFIX.sub("", name)
    )
    steps = [step for step in [*folders, stem] if step not in ("", "data", "metadata")]
    split = next((step for step in reversed(steps) if splits_in(step)), "")
    if shard and shard["count"] and steps and not split:
        split = steps[-1]
    return _Part(file, "/".join(step for step in steps if step != split), split)


def tables_in(listing: Iterable[str]) -> list[str]:
    return [name for name in listing if name.lower().endswith(SUFFIXES) and not _NO_QUESTIONS.search(name.lower())]


def choose(source: str, files: list[str], splits: Sequence[str] | None, subsets: list[str] | None) -> list[str]:
    """Return the files of these splits and subsets; by default the test set, or the only file.

    Nothing is merged unasked. `subsets` is None where the user cannot set it.
    """
    parts = [part_of(name) for name in files]
    if not parts:
        raise InputError(f"{source} holds no table\n  Point `source` at the file that has the questions.")
    if len(parts) == 1 and not subsets and not (splits and parts[0].split):
        return files
    known = list(dict.fromkeys(part.subset for part in parts if part.subset))
    if unknown := [subset for subset in subsets or () if subset.lower() not in known]:
        raise InputError(f"{source} has no subset {unknown[0]}\n  {_remedy('subsets', known)}")
    groups = [[part for part in parts if part.subset == subset.lower()] for subset in subsets or ()] or [parts]
    chosen = [part for group in groups for split in splits or ["test"] for part in _of_split(source, group, split)]
    if subsets == [] and len(found := list(dict.fromkeys(part.subset for part in chosen))) > 1:
        raise InputError(f"{source} holds several subsets\n  {_remedy('subsets', [name for name in found if name])}")
    names = list(dict.fromkeys(part.file for part in chosen))
    kinds = {(part.file.lower().rpartition(".")[2], "" if subsets else part.subset) for part in chosen}
    if len(kinds) > 1:
        raise InputError(f"{source} holds {', '.join(names[:5])}\n  Point `source` at the one that has the questions.")
    return [name for name in files if name in names]


def _of_split(source: str, parts: list[_Part], split: str) -> list[_Part]:
    known = list(dict.fromkeys(part.split for part in parts if part.split))
    if not known and len(parts) == 1:
        return parts
    if not known:
        found = ", ".join(part.file for part in parts[:20])
        raise InputError(f"{source} holds {found}\n  Point `source` at the one file that has the questions.")
    if len(best := best_for(split, known)) != 1:
        raise InputError(
            f"{source} has {'several splits like' if best else 'no split'} {split}\n  {_remedy('splits', known)}"
        )
    return [part for part in parts if part.split == best[0]]


def _remedy(setting: str, known: list[str]) -> str:
    if not known:
        return f"It has none: remove `{setting}`."
    return f'It has {", ".join(known[:60])}. Choose one or several, as in `{setting} = ["{known[0]}"]`.'


def refuse_missing_shards(files: Iterable[str]) -> None:
    """Raise InputError if a numbered series of files, such as test-00002-of-00003, has a gap."""
    series: dict[tuple[str, str | None], dict[int, re.Match[str]]] = defaultdict(dict)
    for file in files:
        shard = _SHARD.fullmatch(file)
        if shard and (shard["count"] or shard["number"].startswith("00")):
            series[shard["stem"], shard["count"]][int(shard["number"])] = shard
    for (stem, count), shards in series.items():
        last = shards[max(shards)]
        first = int(max(shards) == int(count)) if count else min(*shards, 1)
        for number in range(first, first + int(count) if count else max(shards)):
            if number not in shards:
                name = f"{stem}{number:0{len(last['number'])}}{f'-of-{count}' if count else ''}{last['suffix']}"
                raise InputError(
                    f"the snapshot lacks the shard {name}\n  Without shard {number}, questions would be missing. {INTACT}"
                )
