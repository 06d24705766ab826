"""Merges a LoRA adapter into a model's weights, so that every shortcut works as it does without one."""

from pathlib import Path
from typing import Any

from medqa_pipeline.core.errors import ModelError


def adapted(network: Any, name: str, folder: Path) -> Any:
    try:
        import peft
    except ImportError as error:
        raise ModelError(f"the adapter {name} needs peft: {error}\n  Install the extra `local` again.") from None
    try:
        config: Any = peft.PeftConfig.from_pretrained(str(folder))
        if config.peft_type != peft.PeftType.LORA:
            raise ValueError(f"it is of the kind {config.peft_type.value}, and only LoRA is supported")
        config.inference_mode = True
        model: Any = peft.PeftModel(network, config)
        report = model.load_adapter(str(folder), "default", torch_device="cpu")
        # peft would leave such layers as they were, and the base model's scores would pass for the adapter's.
        if strays := report.missing_keys + report.unexpected_keys:
            raise ValueError(f"{len(strays)} weights do not match, such as {strays[0]}")
        return model.merge_and_unload(safe_merge=True)
    except (ValueError, RuntimeError, OSError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ModelError(
            f"the adapter {name} cannot be applied: {cause}\n  Check that `model` is the one that it was trained on."
        ) from None
