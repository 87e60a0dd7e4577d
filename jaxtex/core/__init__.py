"""What every method builds on: the `Segmenter` contract, image sources, tiles and patches."""
