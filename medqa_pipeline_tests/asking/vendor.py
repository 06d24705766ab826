"""OpenAI's and Anthropic's batch services, on loopback."""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web

from medqa_pipeline_tests.servers import Asked, ModelServer, completion, failure, message, response
from medqa_pipeline_tests.study import key_of


def answer(asked):
    """Right two times in three, in the form of the API that was asked."""
    letter = key_of(asked.number + (asked.number % 3 == 0))
    if asked.path.endswith("/messages"):
        return message(letter, input_tokens=100, output_tokens=10)
    return response(letter) if asked.path.endswith("/responses") else completion(letter)


@dataclass
class Held:
    """Of its `requests`, which are by custom id, it gets to the first `reaches` before it expires."""

    id: str
    created: dict
    requests: dict[str, Asked]
    at: float
    reaches: int | None = None
    refusal: str | None = None
    has_files: bool = True


class Vendor(ModelServer):
    """`batched` has each request that a batch was made of. `mishaps` holds what the next creations meet."""

    def __init__(self):
        super().__init__(answer)
        self.files, self.batches, self.batched, self.mishaps, self.have_ended = {}, {}, [], [], True

    async def handle(self, request):
        match request.method, request.path.removeprefix("/v1/").removeprefix("messages/").split("/"):
            case "POST", ["files"]:
                form = await request.post()
                assert form["purpose"] == "batch"
                self.files[name := f"file-{len(self.files)}"] = form["file"].file.read()
                return web.json_response({"id": name})
            case "POST", ["batches"]:
                return self._create(await request.json())
            case "GET", ["batches"]:
                newest = list(reversed(self.batches))
                after = request.query.get("after") or request.query.get("after_id")
                rest = newest[newest.index(after) + 1 :] if after else newest
                page = [self.described(self.batches[name]) for name in rest[:2]]
                return web.json_response({"data": page, "has_more": len(rest) > 2})
            case "GET", ["batches", name]:
                return web.json_response(self.described(self.batches[name])) if name in self.batches else failure(404)
            case "GET", ["batches", name, "results"]:
                return self._lines(self._anthropic_line(*one) for one in self._results(self.batches[name]))
            case "GET", ["files", file, "content"]:
                name, kind = file.split(".")
                lines = (self._openai_line(*one) for one in self._results(self.batches[name]))
                return self._lines(line for line in lines if (kind == "out") == (self._status(line) == 200))
        return await super().handle(request)

    def _create(self, body):
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap == "before":
            return failure(500)
        if "requests" in body:
            entries = [(one["custom_id"], "/v1/messages", one["params"]) for one in body["requests"]]
        else:
            lines = map(json.loads, self.files[body["input_file_id"]].splitlines())
            entries = [(line["custom_id"], line["url"], line["body"]) for line in lines]
        requests = {custom_id: Asked(path, {}, own, 0) for custom_id, path, own in entries}
        assert len(requests) == len(entries)
        held = self.batches[name] = Held(name := f"batch_{len(self.batches)}", body, requests, time.time())
        self.batched += requests.values()
        return failure(502) if mishap == "after" else web.json_response(self.described(held))

    def described(self, held):
        size = len(held.requests)
        if "requests" in held.created:
            counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
            when = datetime.fromtimestamp(held.at, UTC).isoformat()
            return {
                "id": held.id,
                "type": "message_batch",
                "created_at": when,
                "expires_at": when,
                "processing_status": "ended" if self.have_ended else "in_progress",
                "request_counts": counts | {"succeeded" if self.have_ended else "processing": size},
                "results_url": f"{self.url}/v1/messages/batches/{held.id}/results" if self.have_ended else None,
            }
        status = "failed" if held.refusal else "completed" if held.reaches is None else "expired"
        files = {"output_file_id": f"{held.id}.out", "error_file_id": f"{held.id}.err"}
        worked = [status for _, status, _ in self._results(held) if status == 200]
        return held.created | {
            "id": held.id,
            "object": "batch",
            "created_at": int(held.at),
            "status": status if self.have_ended else "in_progress",
            "errors": held.refusal and {"data": [{"message": held.refusal}]},
            "request_counts": {"total": size, "completed": len(worked) * self.have_ended, "failed": 0},
            **(files if self.have_ended and not held.refusal and held.has_files else {}),
        }

    def _results(self, held):
        """Each custom id with its status and body, last first."""
        for n, (custom_id, asked) in reversed(list(enumerate(held.requests.items()))):
            said = self.answer(asked) if held.reaches is None or n < held.reaches else None
            if isinstance(said, web.Response):
                yield custom_id, said.status, json.loads(said.text)
            else:
                yield custom_id, said and 200, said

    @staticmethod
    def _openai_line(custom_id, status, body):
        if status is None:
            return {"custom_id": custom_id, "response": None, "error": {"code": "batch_expired"}}
        return {"custom_id": custom_id, "response": {"status_code": status, "body": body}, "error": None}

    @staticmethod
    def _anthropic_line(custom_id, status, body):
        kinds = {None: {"type": "expired"}, 200: {"type": "succeeded", "message": body}}
        return {"custom_id": custom_id, "result": kinds.get(status, {"type": "errored", "error": body})}

    @staticmethod
    def _status(line):
        return line["response"] and line["response"]["status_code"]

    @staticmethod
    def _lines(lines):
        return web.Response(text="\n".join(map(json.dumps, lines)))
