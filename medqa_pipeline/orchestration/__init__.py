"""Internal. The asset graph, its jobs and its schedule, and the instance that they run in."""
