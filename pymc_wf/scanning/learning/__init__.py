"""What a scan learns from a sample of its loci before it tests any."""
