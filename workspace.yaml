load_from:
  - python_module: medqa_pipeline.definitions
