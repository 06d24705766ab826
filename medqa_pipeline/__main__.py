from medqa_pipeline.cli import main

main()
