"""Loading a model, its tokenizer and its adapter, without running code from its repository. The last one is cached."""

import threading
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto as auto

from medqa_pipeline.core import progress
from medqa_pipeline.core.errors import ModelError
from medqa_pipeline.providers.local import weights
from medqa_pipeline.providers.local.model import (
    Model,
    cache_last_call,
    choose_device,
    choose_dtype,
    is_out_of_memory,
    release_memory,
)
from medqa_pipeline.providers.local.settings import TransformersSettings

_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
_SERVE_IT = 'serve it with vLLM or llama.cpp and use provider = "openai"'

_loading = threading.Lock()
_last: dict[tuple[str, str, torch.device, str], Model] = {}


def load(settings: TransformersSettings, revision: str) -> Model:
    device = choose_device(settings.device)
    key = (settings.model, revision, device, settings.dtype)
    with _loading:
        if key not in _last:
            if _last:
                _last.clear()
                release_memory()
            _silence()
            try:
                _last[key] = _load(settings, revision, device)
            except ModelError:
                raise
            except Exception as error:  # Each architecture, tokenizer and file format fails in a way of its own.
                raise ModelError(_explain(settings.model, device, error)) from None
        return _last[key]


def _silence() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.filterwarnings("ignore", module=r"(torch|transformers|peft|medqa_pipeline\.providers\.local)(\.|$)")


def _load(settings: TransformersSettings, revisions: str, device: torch.device) -> Model:
    name, revision = settings.model, revisions.split()[0]
    folder = weights.fetch_metadata(name, settings.revision, revision)
    if not (folder / "config.json").is_file():
        raise ModelError(
            f"{name} has no config.json\n  {weights.remedy_for(folder, weights.MODEL)} For GGUF, {_SERVE_IT}."
        )
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
    loader = _loader(name, config)
    processor = _processor(folder) if loader is transformers.AutoModelForImageTextToText else None
    tokenizer = _tokenizer(settings, revisions, folder, processor)
    _check_adapters_tokenizer(settings, tokenizer)
    weights.fetch_weights(name, settings.revision, revision, folder)
    dtype = choose_dtype(settings.dtype, device, config.dtype)
    with progress.task(f"Loading {name}"):
        network, report = loader.from_pretrained(
            folder, dtype=dtype, output_loading_info=True, use_kernels=False, **_SAFELY
        )
        if missing := sorted(report["missing_keys"]):
            raise ModelError(
                f"{name} lacks {len(missing)} of its weights, such as {missing[0]}, so its replies would be random\n"
                "  Name a complete checkpoint of a model that generates text."
            )
        if settings.adapter:
            network = merge_adapter(
                network, settings.adapter, weights.fetch_component(settings.adapter, revisions, weights.ADAPTER)
            )
        network = network.to(device).eval()
    if settings.tokenizer and tokenizer.vocab_size > (size := network.get_input_embeddings().num_embeddings):
        raise ModelError(
            f"{settings.tokenizer} has {tokenizer.vocab_size:,} tokens, and {name} knows {size:,}\n"
            "  Point `tokenizer` at the one that it was trained with."
        )
    if processor:
        cache_last_call(processor.image_processor, "preprocess")
        cache_last_call(network.base_model, "get_image_features")
    return Model(name, network, tokenizer, processor)


def _tokenizer(settings: TransformersSettings, revisions: str, folder: Path, processor: Any) -> Any:
    if settings.tokenizer:
        folder = weights.fetch_component(settings.tokenizer, revisions, weights.TOKENIZER)
    elif processor:
        return processor.tokenizer
    name = settings.tokenizer or settings.model
    remedy = "Name one as `tokenizer`, or save it beside the weights with `tokenizer.save_pretrained`."
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
    except (ValueError, OSError) as error:
        if (folder / weights.TOKENIZER.marker).is_file():
            raise
        raise ModelError(f"{name} has no tokenizer\n  {remedy}") from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"{name} has no tokenizer\n  {remedy}")
    if processor:
        processor.tokenizer = tokenizer
    return tokenizer


def _check_adapters_tokenizer(settings: TransformersSettings, tokenizer: Any) -> None:
    """Refuse an adapter that was saved with other tokens or another chat template, unless `tokenizer` is set."""
    if settings.tokenizer or not settings.adapter or not (Path(settings.adapter) / weights.TOKENIZER.marker).is_file():
        return
    own = transformers.AutoTokenizer.from_pretrained(settings.adapter, **_SAFELY)
    if own.get_vocab() != tokenizer.get_vocab() or own.chat_template not in (None, tokenizer.chat_template):
        raise ModelError(
            f"{settings.adapter} holds a tokenizer whose tokens or chat template differ from the model's\n"
            "  Name that folder as `tokenizer` too, or name the model to use its own."
        )


def _loader(name: str, config: Any) -> Any:
    """Return the Auto class that loads this architecture."""
    kind = config.model_type
    if kind in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return transformers.AutoModelForImageTextToText
    if config.is_encoder_decoder and kind in auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
        return transformers.AutoModelForSeq2SeqLM
    # BERT and its kin load as causal models without complaint, and then read ahead.
    is_encoder = kind in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    if kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not is_encoder:
        return transformers.AutoModelForCausalLM
    raise ModelError(
        f"{name} is a {kind} model, which does not generate text\n  Name a causal, encoder-decoder or vision model."
    )


def _processor(folder: Path) -> Any:
    processor = transformers.AutoProcessor.from_pretrained(folder, **_SAFELY)
    if not hasattr(processor, "image_processor"):
        raise ValueError("it has no image processor; save one beside the weights with `processor.save_pretrained`")
    return processor


def _explain(name: str, device: torch.device, error: Exception) -> str:
    if is_out_of_memory(error):
        remedy = 'Set dtype = "bfloat16" or another `device`'
        return f"{name} does not fit in the memory of {device}\n  {remedy}, or {_SERVE_IT}."
    if "trust_remote_code" in str(error):
        return f"{name} needs code from its own repository, which is never run\n  To evaluate it, {_SERVE_IT}."
    cause = " ".join(str(error).split())[:400] or type(error).__name__
    remedy = "Install what it needs" if isinstance(error, ImportError) else "Check its files, update transformers"
    return f"{name} cannot be loaded: {cause}\n  {remedy}, or {_SERVE_IT}."


def merge_adapter(network: Any, name: str, folder: Path) -> Any:
    """Merge a LoRA adapter into the weights, so that every optimisation works as it does without one."""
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
