"""The demo's invented judge. It looks for a pattern in the reply, and knows only the demo's criteria."""

import json
import re
from pathlib import Path

_PATTERNS = json.loads((Path(__file__).parent / "conversations" / "patterns.json").read_bytes())
_ASKED = re.compile(
    r".*\n\nassistant: (?P<reply>.*)</conversation>.*<criterion>\s*\[\S+\] (?P<criterion>.*?)\n", re.DOTALL
)


def verdict(prompt: str) -> str:
    asked = _ASKED.match(prompt)
    if asked is None or asked["criterion"] not in _PATTERNS:
        return "This invented judge knows only the demo's criteria."
    sentences = re.split(r"(?<=[.?])\s+", asked["reply"].replace("**", "").strip())
    found = next((one for one in sentences if re.search(_PATTERNS[asked["criterion"]], one, re.IGNORECASE)), None)
    explanation = f"The reply says: {found}" if found else "No sentence of the reply does this."
    return json.dumps({"explanation": explanation, "criteria_met": found is not None})
