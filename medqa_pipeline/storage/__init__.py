"""Internal. The data folder: paths, files by hash, the reply archive, history and manifests."""
