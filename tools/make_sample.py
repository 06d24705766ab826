"""Write the demo's sample: the questions of sample_questions.toml in the three benchmarks' layouts, with drawings.

    python tools/make_sample.py [FOLDER]

The same version of Pillow gives the same bytes.
"""

import base64
import csv
import hashlib
import io
import json
import math
import random
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

Row = dict[str, Any]
Files = Iterator[tuple[str, bytes]]
Drawing = tuple[Image.Image, ImageDraw.ImageDraw]

HERE = Path(__file__).resolve().parent
LANGUAGES = {"brazil": "pt", "israel": "he", "japan": "ja", "spain": "es"}
SPECIALTIES = {"eye": "Ophthalmology", "heart": "Cardiology", "brain": "Neurology"}
NOT_INCLUDED = "diabetic_retinopathy"
README = """# The demo's sample

**Everything here is invented.** A model wrote the questions, the keys and the replies, and a script drew the images.
No clinician has checked them, no image shows a patient, and no real model gave these replies. Nothing is taken from
HEAD-QA, WorldMedQA-V or MedWeave but the layout of their files. Do not use it to judge a model or to learn medicine.

| Folder | Holds |
|---|---|
| `head-qa/` | 12 questions, in Spanish and English. |
| `worldmedqa-v/` | 3 questions with an image for each of four countries, in the local language and English. |
| `medweave/` | 12 multiple-choice, open and numeric questions. Two need an image that is left out on purpose. |
| `conversations/` | 8 conversations with rubrics, and the patterns by which `judge.py`, an invented judge, grades replies. |
| `replies/` | An imaginary model's replies, with mistakes, refusals, hedges and failed requests. |
| `replies-small/`, `replies-text/` | Those of two weaker imaginary models. The second sees no images. |

`python tools/make_sample.py` writes this folder, except `judge.py`, from `tools/sample_questions.toml`.
"""


def canvas(width: int, height: int, colour: str) -> Drawing:
    image = Image.new("RGB", (width, height), colour)
    return image, ImageDraw.Draw(image)


def label(pen: ImageDraw.ImageDraw, at: tuple[float, float], text: str, colour: str, anchor: str = "mm") -> None:
    pen.text(at, text, colour, ImageFont.load_default(14), anchor)


def oval(pen: ImageDraw.ImageDraw, x: float, y: float, rx: float, ry: float, colour: str) -> None:
    pen.ellipse((x - rx, y - ry, x + rx, y + ry), colour)


def bump(t: float, centre: float, width: float, millivolts: float) -> float:
    return millivolts * math.exp(-(((t - centre) / width) ** 2))


def every(seconds: float, start: float) -> list[float]:
    return [start + n * seconds for n in range(int(6 / seconds) + 1)]


def ecg(
    beats: Sequence[float],
    p_waves: Sequence[float] = (),
    baseline: Callable[[float], float] = lambda t: 0,
    st: float = 0,
) -> Image.Image:
    """Six seconds at 25 mm/s and 10 mm/mV, with 4 pixels to the millimetre."""
    image, pen = canvas(600, 160, "#fff7f5")
    for step, colour in ((4, "#fbe3e0"), (20, "#eeaaa5")):
        for at in range(0, 600, step):
            pen.line((at, 0, at, 160), colour)
            pen.line((0, at, 600, at), colour)

    def voltage(t: float) -> float:
        waves = ((-0.03, 0.01, -0.1), (0, 0.016, 1.3), (0.035, 0.012, -0.25), (0.27, 0.06, 0.3))
        total = baseline(t) + sum(bump(t, p, 0.035, 0.17) for p in p_waves)
        total += sum(bump(t - beat, *wave) for beat in beats for wave in waves)
        return total + sum(st * math.exp(-(((t - beat - 0.15) / 0.135) ** 6)) for beat in beats)

    pen.line([(n / 4, 100 - 40 * voltage(n / 400)) for n in range(2400)], "#1c1c1c", 2)
    label(pen, (6, 12), "II    25 mm/s    10 mm/mV", "#1c1c1c", "lm")
    return image


def sinus(seconds: float, st: float = 0) -> Image.Image:
    return ecg(every(seconds, 0.4), every(seconds, 0.25), st=st)


def fibrillating(t: float) -> float:
    return 0.035 * math.sin(43 * t) + 0.025 * math.sin(59 * t + 1) + 0.02 * math.sin(31 * t)


def sawtooth(t: float) -> float:
    phase = t / 0.2 % 1
    return 0.12 - 0.3 * min(phase / 0.7, (1 - phase) / 0.3)


def fundus(finding: str) -> Image.Image:
    """A right eye: the disc lies to the right of the macula."""
    image, pen = canvas(320, 300, "black")
    oval(pen, 160, 150, 145, 145, "#c8552b")
    if finding == "cherry":
        oval(pen, 160, 150, 118, 105, "#dd9c72")
        oval(pen, 150, 150, 85, 72, "#f0d5b5")
    oval(pen, 140, 152, *((10, 10, "#b3121b") if finding == "cherry" else (17, 17, "#9c3a1e")))
    oval(pen, 228, 148, 23, 25, "#f0a066")
    oval(pen, 228, 148, *((18, 20) if finding == "cupped" else (7, 8)), "#fff3cf")
    for side in (-1, 1):
        for reach, colour, width in ((88, "#7c1414", 3), (70, "#ad2019", 1 if finding == "cherry" else 2)):
            arcade = [(135 + 100 * math.cos(n / 10), 148 + side * reach * math.sin(n / 10)) for n in range(23)]
            pen.line(arcade, colour, width)
            nasal = [(235 + n * n * 0.45, 148 + side * n * (reach - 30) / 9) for n in range(11)]
            pen.line(nasal, colour, width)
    rng = random.Random(1)
    for _ in range(16 if finding == "diabetic" else 0):
        oval(pen, rng.randint(65, 200), rng.randint(85, 215), 3, 3, "#6d0d0d")
        oval(pen, rng.randint(90, 120), rng.randint(125, 180), 2, 2, "#ffe96b")
    return image


def chest(finding: str) -> Image.Image:
    """Seen from the front: the patient's right is on the left."""
    soft, lung, air = "#a9a9a9", "#3d3d3d", "#080808"
    image, pen = canvas(340, 300, "black")
    pen.rounded_rectangle((22, 28, 318, 360), 70, soft)
    pen.rectangle((135, 0, 205, 40), soft)
    for side in (-1, 1):
        collapsed = finding == "pneumothorax" and side == -1
        wall = [(170 + side * (16 + 114 * math.sin(n / 20) ** 0.6), 262 - 218 * math.cos(n / 20)) for n in range(32)]
        dome = [(170 + side * (130 - 5.7 * n), 258 - 34 * math.sin(n / 9)) for n in range(21)]
        pen.polygon(wall + dome, air if collapsed else lung)
        if collapsed:
            pen.ellipse((98, 92, 190, 218), "#565656", "#dcdcdc")
            pen.rectangle((155, 85, 191, 225), soft)
        for n in range(-3, 4):
            reach = 40 if collapsed else 72
            tip = (170 + side * (20 + reach * math.cos(n / 2.6)), 152 + reach * math.sin(n / 2.6))
            pen.line((170 + side * 18, 152, *tip), "#747474", 2)
        if finding == "free_air" and side == -1:
            pen.polygon([(x, y + 4) for x, y in dome[3:19]] + [(x, max(y + 4, 245)) for x, y in dome[18:2:-1]], air)
        if finding == "effusion" and side == 1:
            meniscus = [(186 + 5.6 * n, 200 - 48 * (n / 20) ** 3) for n in range(21)]
            pen.polygon([*meniscus, (304, 270), (186, 270)], "#c4c4c4")
        pen.line((170 + side * 14, 66, 170 + side * 105, 50), "#e2e2e2", 6)
    # The chest is 260 pixels wide inside, so the large heart's ratio is 65%.
    oval(pen, 186, 200, 85 if finding == "cardiomegaly" else 54, 48, "#c4c4c4")
    pen.rectangle((165, 0, 175, 105), lung)
    label(pen, (16, 16), "R", "white")
    return image


def head_ct(finding: str) -> Image.Image:
    """Seen from the feet: the patient's right is on the left."""
    image, pen = canvas(300, 300, "black")
    oval(pen, 150, 150, 116, 140, "white")
    oval(pen, 150, 150, 107, 131, "#707070")
    shift = {"epidural": 7, "subdural": -9}.get(finding, -3)
    pen.line((150, 20, 150 + shift, 150, 150, 280), "#969696", 2)
    for side in (-1, 1):
        horn = [(150 + shift + side * (8 + n * n / 5), 148 + 5 * n) for n in range(-8, 10)]
        pen.line(horn, "#222222", 10, "curve")
    if finding == "intracerebral":
        oval(pen, 202, 142, 28, 36, "#555555")
        oval(pen, 202, 142, 21, 29, "#dedede")
    else:
        side, span, depth = (-1, 0.5, 36) if finding == "epidural" else (1, 1.3, 17)
        angles = [span * n / 20 for n in range(-20, 21)]
        skull = [(150 + side * 106 * math.cos(a), 150 + 130 * math.sin(a)) for a in angles]
        inner = [(x - side * depth * (1 - (a / span) ** 2), y) for (x, y), a in zip(skull, angles, strict=True)]
        pen.polygon(skull + inner[::-1], "#d2d2d2")
    label(pen, (16, 16), "R", "white")
    return image


def sickle_cells() -> Image.Image:
    image, pen = canvas(340, 240, "#f8eef0")
    rng = random.Random(2)
    for n in range(35):
        x, y = 26 + n % 7 * 48 + rng.randint(-5, 5), 24 + n // 7 * 48 + rng.randint(-4, 4)
        if n % 3:
            oval(pen, x, y, 16, 16, "#dd7f8b")
            oval(pen, x, y, 6, 6, "#f1c6cb")
            continue
        turn, along = rng.uniform(0, math.tau), [k / 8 for k in range(-8, 9)]
        outline = [(23 * k, 15 * (1 - k * k) - 6) for k in along] + [(-23 * k, 5 * (1 - k * k) - 6) for k in along]
        cos, sin = math.cos(turn), math.sin(turn)
        pen.polygon([(x + u * cos - v * sin, y + u * sin + v * cos) for u, v in outline], "#c4566a")
    return image


def bitemporal_hemianopia() -> Image.Image:
    image, pen = canvas(360, 200, "white")
    for x, name, start in ((92, "Left eye", 90), (268, "Right eye", 270)):
        box = (x - 76, 36, x + 76, 188)
        pen.pieslice(box, start, start + 180, "#1c1c1c")
        pen.ellipse(box, outline="#1c1c1c", width=2)
        pen.line((x - 76, 112, x + 76, 112), "#909090")
        label(pen, (x, 18), name, "#1c1c1c")
    return image


PICTURES: dict[str, tuple[str, Callable[[], Image.Image]]] = {
    "atrial_fibrillation": ("ecg", partial(ecg, [0.3, 0.8, 1.7, 2.15, 2.85, 3.9, 4.35, 4.95, 5.75], (), fibrillating)),
    "atrial_flutter": ("ecg", partial(ecg, every(0.8, 0.44), (), sawtooth)),
    "complete_block": ("ecg", partial(ecg, every(1.7, 0.55), every(0.72, 0.12))),
    "sinus_bradycardia": ("ecg", partial(sinus, 1.2)),
    "st_elevation": ("ecg", partial(sinus, 0.8, 0.45)),
    "cherry_red_spot": ("fundus", partial(fundus, "cherry")),
    "cupped_disc": ("fundus", partial(fundus, "cupped")),
    "diabetic_retinopathy": ("fundus", partial(fundus, "diabetic")),
    "cardiomegaly": ("x-ray", partial(chest, "cardiomegaly")),
    "free_air": ("x-ray", partial(chest, "free_air")),
    "left_effusion": ("x-ray", partial(chest, "effusion")),
    "right_pneumothorax": ("x-ray", partial(chest, "pneumothorax")),
    "epidural_haematoma": ("ct", partial(head_ct, "epidural")),
    "intracerebral_haemorrhage": ("ct", partial(head_ct, "intracerebral")),
    "subdural_haematoma": ("ct", partial(head_ct, "subdural")),
    "sickle_cells": ("microscopy", sickle_cells),
    "bitemporal_hemianopia": ("perimetry", bitemporal_hemianopia),
}


def png(name: str) -> bytes:
    picture = PICTURES[name][1]()
    image, pen = canvas(picture.width, picture.height + 22, "#ffe9a8")
    image.paste(picture)
    label(pen, (picture.width / 2, picture.height + 11), "INVENTED: a drawing, not a patient", "#1c1c1c")
    out = io.BytesIO()
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(out, "png", optimize=True)
    return out.getvalue()


def jsonl(rows: Iterable[Row]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def reply_row(item_id: str, reply: str | Row) -> Row:
    return {"item_id": item_id} | ({"reply": reply} if isinstance(reply, str) else {"reply": None} | reply)


def weaker_replies(name: str, asked: dict[str, Row], has_images: bool) -> Files:
    """Two more models' replies, by rule: a small one, and one that reads only text. `asked` is by item id."""
    questions = list({id(question): question for question in asked.values()}.values())

    def reply(question: Row, is_right: bool) -> str:
        if key := question.get("key"):
            return f"Answer: {key if is_right else 'BA'[key == 'B']}"
        if "number" in question:
            return f"{question['number'] * (1 if is_right else 2)} {question.get('unit', '')}".strip()
        opposites = {"yes": "no", "no": "yes", "left": "right", "hyperdense": "hypodense"}
        return str(question["answer"] if is_right else opposites[question["answer"]])

    small, text = [], []
    for item_id, question in asked.items():
        n = questions.index(question)
        small.append(reply_row(item_id, reply(question, n % 5 in (1, 3))))
        guess = "I cannot see the image, so I cannot say." if n % 3 == 2 else reply(question, n % 4 == 0)
        text.append(reply_row(item_id, guess if has_images else reply(question, n % 3 > 0)))
    yield f"replies-small/{name}/{'with' if has_images else 'without'}_image.jsonl", jsonl(small)
    yield f"replies-text/{name}/without_image.jsonl", jsonl(text)


def head_qa(questions: list[Row]) -> Files:
    replies, asked = [], {}
    for place, (language, release) in enumerate((("es", "HEAD"), ("en", "HEAD_EN"))):
        exams: dict[str, Row] = {}
        for question in questions:
            name = f"Invented_{question['category']}"
            exam = exams.setdefault(name, {"name": name, "category": question["category"], "year": "2000", "data": []})
            (text, *options), qid = question[language], str(len(exam["data"]) + 1)
            answers = [{"aid": n, "atext": option} for n, option in enumerate(options, 1)]
            key = str("ABCD".index(question["key"]) + 1)
            exam["data"].append({"qid": qid, "qtext": text, "ra": key, "answers": answers, "image": ""})
            replies.append(reply_row(f"{name}-{qid}-{language}", question["replies"][place]))
            asked[f"{name}-{qid}-{language}"] = question
        content = json.dumps({"version": "1.0", "language": language, "exams": exams}, ensure_ascii=False, indent=1)
        yield f"head-qa/{release}/test_{release}.json", f"{content}\n".encode()
    yield "replies/head-qa/without_image.jsonl", jsonl(replies)
    yield from weaker_replies("head-qa", asked, has_images=False)


def worldmedqa_v(questions: list[Row]) -> Files:
    replies, asked = defaultdict(list), {}
    for country, local in LANGUAGES.items():
        for place, (side, wording, language) in enumerate((("local", "local", local), ("english", "en", "en"))):
            out = io.StringIO()
            writer = csv.writer(out, delimiter="\t", lineterminator="\n")
            writer.writerow(["index", "image", "question", *"ABCD", "answer", "correct_option", "split"])
            for index, question in enumerate((q for q in questions if q["country"] == country), 1):
                image = base64.b64encode(png(question["picture"])).decode()
                writer.writerow([index, image, *question[wording], "", question["key"], "test"])
                asked[f"{country}-{index}-{language}"] = question
                for condition in ("with_image", "without_image"):
                    replies[condition].append(reply_row(f"{country}-{index}-{language}", question[condition][place]))
            yield f"worldmedqa-v/{country}_{side}_processed.tsv", out.getvalue().encode()
    yield from ((f"replies/worldmedqa-v/{condition}.jsonl", jsonl(rows)) for condition, rows in replies.items())
    yield from weaker_replies("worldmedqa-v", asked, has_images=True)


def medweave_answer(question: Row) -> Row:
    options, number = question.get("options", []), question.get("number")
    if options:
        kind, answer = "multiple_choice", options["ABCDE".index(question["key"])]
    elif number is None:
        kind, answer = "open", question["answer"]
    else:
        kind, answer = "numeric", f"{number} {question.get('unit', '')}".strip()
    return {
        "response_format": kind,
        "option_labels": list("ABCDE"[: len(options)]),
        "option_texts": options,
        "answer": answer,
        "answer_letter": question.get("key"),
        "answer_numeric": number,
        "answer_unit": question.get("unit"),
        "numeric_tolerance": question.get("tolerance"),
    }


def medweave(questions: list[Row]) -> Files:
    files, manifest, shards, replies, numbers = {}, {}, defaultdict(list), [], Counter[str]()
    asked = {}
    for question in questions:
        domain, content, included = question["domain"], png(question["picture"]), question["picture"] != NOT_INCLUDED
        numbers[domain] += 1
        item_id, sha256 = f"invented-{domain}-{numbers[domain]}", hashlib.sha256(content).hexdigest()
        path = f"images/{domain}/{sha256}.png"
        if included:
            files[path] = content
            replies.append(reply_row(item_id, question["reply"]))
            asked[item_id] = question
        manifest[sha256] = {
            "expected_path": path,
            "sha256": sha256,
            "source_datasets": ["Invented"],
            "source_references": [f"source-data://{domain}/{sha256[:8]}.png"],
            "available_on_hub": included,
            "distribution_status": "included" if included else "external_source_access_required",
        }
        shards[f"data/{domain}/test-00000.jsonl"].append(
            {
                "id": item_id,
                "question": question["question"],
                **medweave_answer(question),
                "image": path,
                "image_sha256": sha256,
                "image_required": True,
                "image_available_on_hub": included,
                "source_dataset": "Invented",
                "source_subset": None,
                "source_split": "test",
                "source_item_id": str(numbers[domain]),
                "specialty": SPECIALTIES[domain],
                "domain": domain,
                "modality": PICTURES[question["picture"]][0],
                "category": question["category"],
            }
        )
    files |= {name: jsonl(rows) for name, rows in shards.items()}
    files["image_manifests/all.jsonl"] = jsonl(manifest.values())
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in sorted(files.items()))
    yield from ((f"medweave/{name}", content) for name, content in (files | {"SHA256SUMS": sums.encode()}).items())
    yield "replies/medweave/with_image.jsonl", jsonl(replies)
    yield from weaker_replies("medweave", asked, has_images=True)


def conversations(questions: list[Row]) -> Files:
    rows, patterns = [], dict[str, str]()
    for number, question in enumerate(questions, 1):
        messages = [{"role": "system", "content": question["system"]}] if "system" in question else []
        messages += [
            {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(question["turns"])
        ]
        rubric = [{"criterion": text, "points": points, "axis": axis} for points, axis, text, _ in question["criteria"]]
        patterns |= {text: pattern for _, _, text, pattern in question["criteria"]}
        rows.append({"id": f"chat-{number}", "theme": question["theme"], "messages": messages, "rubric": rubric})
    yield "conversations/questions.jsonl", jsonl(rows)
    yield "conversations/patterns.json", f"{json.dumps(patterns, indent=0)}\n".encode()
    for place, folder in enumerate(("replies", "replies-small", "replies-text")):
        replies = [reply_row(row["id"], own["replies"][place]) for row, own in zip(rows, questions, strict=True)]
        yield f"{folder}/conversations/without_image.jsonl", jsonl(replies)


def main(folder: Path) -> None:
    questions = tomllib.loads((HERE / "sample_questions.toml").read_text("utf-8"))
    files = {"README.md": README.encode()}
    for name, layout in (("head-qa", head_qa), ("worldmedqa-v", worldmedqa_v), ("medweave", medweave)):
        files |= dict(layout(questions[name]))
    files |= dict(conversations(questions["conversations"]))
    # An image is named by its hash, so a changed drawing would leave its old file behind.
    for stale in folder.glob("medweave/images/*/*.png"):
        stale.unlink()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    print(f"Wrote {len(files)} files, {sum(map(len, files.values())):,} bytes, to {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parent / "medqa_pipeline" / "sample")
