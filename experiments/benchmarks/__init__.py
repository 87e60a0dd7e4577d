"""The measurements behind the speed and accuracy benchmarks."""
