"""A released request keeps its hash for ever: were one to change, users would pay for its reply again."""

import pytest

from medqa_pipeline.config.settings import model_settings
from medqa_pipeline.core.items import Question
from medqa_pipeline.core.prompts import ImageRef, Prompt
from medqa_pipeline.providers import PROVIDERS

QUESTION = Question("¿Qué?", ("a", "b"), "es")
IMAGES = (ImageRef("ab" * 32, "original", "image/png"), ImageRef("cd" * 32, "v1-jpeg-512", "image/jpeg"))
MODELS = {
    "served": {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1:8000/v1"},
    "vendor": {"provider": "openai", "model": "m", "temperature": "default", "extra": {"seed": 1}},
    "azure": {
        "provider": "openai",
        "model": "m",
        "base_url": "https://lab.openai.azure.com/openai/v1",
        "identity": "lab",
    },
    "anthropic": {"provider": "anthropic", "model": "m"},
    "warm": {"provider": "anthropic", "model": "m", "temperature": 0.7, "max_tokens": 50},
    "generate": {"provider": "transformers", "model": "owner/name", "image_splitting": False},
    "likelihood": {"provider": "transformers", "model": "owner/name", "method": "likelihood", "dtype": "float32"},
    "baseline": {"provider": "baseline", "model": "random", "seed": 3},
}
# Without and with images; then the same with a system message. The first 16 digits, as commit ae05052 gave them.
HASHES = {
    "served": "915da9738180d7fc aebdf76c23c13b86 cbabe25c8808a6a8 467e9f809e86aa32",
    "vendor": "637dee16d10227e5 22a14afb829f9a82 83dc45c28deef198 38819fd1ef19e4d4",
    "azure": "7bcdf32d15759dd4 1b714548e782acb8 63779bdb06cb5daa ac267ac0e0a52db9",
    "anthropic": "3f60f6eaa8bfbd28 7439cf95f1d431dc 0463e9ccc6b5813d 0776786f695aecfd",
    "warm": "fb1dc1ba8129c893 11ec842c0c3e7917 cdb8d4c928ca31a7 6ff9766d61b8fc01",
    "generate": "21cb5d5a8c6bb285 d4391f96d0d364a0 186f4c57a3ca35f5 46b58f4bd61cea7e",
    "likelihood": "f1169ac6badba4be b11a15ad2a35229e f55627e758092c1d 9eb07ed89a1f4d17",
    "baseline": "90ec91f4a58383bf 0d7e1027e7767a6d",
}


def hashes(settings):
    for more in ({},) if settings["provider"] == "baseline" else ({}, {"system": "Be brief."}):
        provider = PROVIDERS[settings["provider"]](
            model_settings(settings | more), None if "transformers" not in settings.values() else "0" * 40
        )
        provider = provider.with_old_default()
        for images in ((), IMAGES):
            yield provider.request(Prompt.single("Question: ¿Qué?", QUESTION, images)).sha256[:16]


@pytest.mark.parametrize("name", MODELS)
def test_a_request_keeps_its_hash_for_ever(name):
    assert " ".join(hashes(MODELS[name])) == HASHES[name]
