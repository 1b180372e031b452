"""What docs/lineages.md reports. Run each module by its name, as python -m benchmarks.lineages.coverage."""
