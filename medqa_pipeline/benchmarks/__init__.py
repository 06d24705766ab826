"""One module for each benchmark: where it lives, how it is read, what it must satisfy, and how it is reported."""

from medqa_pipeline.benchmarks.base import Benchmark
from medqa_pipeline.benchmarks.head_qa import HeadQa
from medqa_pipeline.benchmarks.healthbench import HealthBench, HealthBenchMeta, HealthBenchProfessional
from medqa_pipeline.benchmarks.medcalc import MedCalc
from medqa_pipeline.benchmarks.medmcqa import MedMcqa
from medqa_pipeline.benchmarks.medqa_usmle import MedQaUsmle
from medqa_pipeline.benchmarks.medweave import MedWeave
from medqa_pipeline.benchmarks.medxpertqa import MedXpertQa
from medqa_pipeline.benchmarks.mmlu_medical import MmluMedical
from medqa_pipeline.benchmarks.mmlu_pro_health import MmluProHealth
from medqa_pipeline.benchmarks.path_vqa import PathVqa
from medqa_pipeline.benchmarks.pubmedqa import PubMedQa
from medqa_pipeline.benchmarks.slake import Slake
from medqa_pipeline.benchmarks.table import Table
from medqa_pipeline.benchmarks.vqa_rad import VqaRad
from medqa_pipeline.benchmarks.worldmedqa_v import WorldMedQaV
from medqa_pipeline.config import BenchmarkSettings
from medqa_pipeline.core.errors import ConfigError

__all__ = ["FORMATS", "Benchmark", "benchmark_for"]

FORMATS: dict[str, type[Benchmark]] = {
    "head-qa": HeadQa,
    "worldmedqa-v": WorldMedQaV,
    "medweave": MedWeave,
    "vqa-rad": VqaRad,
    "medqa-usmle": MedQaUsmle,
    "medmcqa": MedMcqa,
    "mmlu-medical": MmluMedical,
    "mmlu-pro-health": MmluProHealth,
    "pubmedqa": PubMedQa,
    "medxpertqa": MedXpertQa,
    "medcalc": MedCalc,
    "slake": Slake,
    "path-vqa": PathVqa,
    "healthbench": HealthBench,
    "healthbench-professional": HealthBenchProfessional,
    "healthbench-meta": HealthBenchMeta,
    "table": Table,
}


def benchmark_for(name: str, settings: BenchmarkSettings) -> Benchmark:
    kind = FORMATS.get(settings.format or name)
    if kind is None:
        raise ConfigError(
            f"benchmarks.{name}: the format {settings.format or name} is unknown\n"
            f'  Set `format` to one of {", ".join(FORMATS)}; your own questions are a "table".'
        )
    return kind(name, settings)
