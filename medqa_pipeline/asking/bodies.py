"""A request as the bytes that are posted."""

import asyncio
import hashlib
from base64 import b64encode
from collections import OrderedDict
from typing import Any

import orjson

from medqa_pipeline.asking.outgoing import Outgoing
from medqa_pipeline.core.prompts import ImageRef
from medqa_pipeline.inputs.images import ORIGINAL, prepare
from medqa_pipeline.providers.base import Request

# Formats that some servers cannot read: llama.cpp reads no WebP, and Ollama no GIF.
RARE_FORMATS = ("image/webp", "image/gif")
_IMAGES_KEPT = 16


class Bodies:
    def __init__(self, outgoing: Outgoing) -> None:
        self._outgoing = outgoing
        self._encoded: OrderedDict[tuple[ImageRef, bool], tuple[bytes, str]] = OrderedDict()

    async def encode(self, request: Request) -> tuple[bytes, list[str]]:
        """The body, and the hashes of the images in it."""
        payload, images = await self.payload(request)
        return orjson.dumps(payload | request.overrides), images

    async def payload(self, request: Request, as_png: bool = False) -> tuple[dict[str, Any], list[str]]:
        """The payload with its images' bytes, and their hashes. A PNG shows the same pixels, so the request is the same."""
        if not request.prompt.images:
            return request.content["payload"], []
        images = {
            ref: await self._image(ref, as_png and ref.media_type in RARE_FORMATS) for ref in request.prompt.images
        }

        def spliced(ref: ImageRef, prefix: str) -> orjson.Fragment:
            prefix = (
                prefix.replace(ref.media_type, "image/png") if as_png and ref.media_type in RARE_FORMATS else prefix
            )
            # Base64 needs no escaping, so it is not scanned again for each question.
            return orjson.Fragment(b'"%b%b"' % (prefix.encode(), images[ref][0]))

        return self._outgoing.provider.payload(request.prompt, spliced), [
            images[ref][1] for ref in request.prompt.images
        ]

    async def _image(self, ref: ImageRef, as_png: bool) -> tuple[bytes, str]:
        if (ref, as_png) not in self._encoded:
            load = self._outgoing.image
            content, sha256 = load(ref) if ref.recipe == ORIGINAL else await asyncio.to_thread(load, ref)
            if as_png:
                content = await asyncio.to_thread(prepare, content, "v1:png")
                sha256 = hashlib.sha256(content).hexdigest()
            self._encoded[ref, as_png] = b64encode(content), sha256
            if len(self._encoded) > _IMAGES_KEPT:
                self._encoded.popitem(last=False)
        return self._encoded[ref, as_png]
