"""The asset graph, its jobs and its schedule, and the instance that they run in."""

import warnings

# Two features that Dagster calls beta, and would name in every terminal and log.
warnings.filterwarnings("ignore", ".*`(multi_observable_source_asset|data_version)`.* in beta")
