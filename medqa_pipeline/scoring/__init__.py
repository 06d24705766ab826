"""Internal. Reading a reply, grading it, and the statistics over many. Nothing here can ask a model."""
