"""Internal. The pipeline: `graph.py` declares the stages in their order, and `walk.py` runs them."""
